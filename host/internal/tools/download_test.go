package tools_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/releasetest"
)

func TestAvailableReadsBothIndexes(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"opentofu@1.9.0", "opentofu@1.12.0-rc1", "terraform@1.9.8", "terraform@1.15.5", "terraform@1.16.0-alpha20260101"} {
		f.publish(name, linux)
	}
	f.publish("terraform@1.15.6", mac)
	list := func(kind tools.Kind, pre bool) string {
		return fmt.Sprint(got(f.Site.Available(f.ctx, kind, linux, pre))(t))
	}
	expect.Equal(t, "OpenTofu", list(tools.OpenTofu, false), "[opentofu@1.11.5 opentofu@1.9.0]")
	expect.Equal(t, "with pre-releases", list(tools.OpenTofu, true), "[opentofu@1.12.0-rc1 opentofu@1.11.5 opentofu@1.9.0]")
	expect.Equal(t, "Terraform", list(tools.Terraform, true), "[terraform@1.16.0-alpha20260101 terraform@1.15.5 terraform@1.9.8]")
	expect.Equal(t, "the newest", got(f.Site.Newest(f.ctx, tools.Terraform, linux))(t), terraform)
	f.site.Write("api.json", []byte("<html>"))
	_, err := f.Site.Newest(f.ctx, tools.OpenTofu, linux)
	refused(t, err, "api.json is no list of OpenTofu's releases")
}

func TestABadDownloadLeavesNothingRunnable(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*fixture)
		why   string
	}{
		"a wrong checksum": {func(f *fixture) { f.site.Write(f.release.Archive, []byte("other")) }, "has the wrong checksum"},
		"a cut download":   {func(f *fixture) { f.site.Cut(f.release.Archive) }, "cut off"},
		"changed checksums": {func(f *fixture) {
			f.site.Write(f.release.Sums, append(f.site.Read(f.release.Sums), '\n'))
		}, "the signature of the checksums is bad"},
		"another signer": {func(f *fixture) {
			other := releasetest.NewKey(f.t)
			f.site.Write(releasetest.OpenTofuKey, slices.Concat(other.Block(), f.site.Key.Block()))
			f.site.Write(f.release.Signature, other.Sign(f.site.Read(f.release.Sums)))
		}, "it was not made with the key"},
		"the signed checksums of another version": {func(f *fixture) {
			older := f.publish("opentofu@1.6.0", linux)
			f.site.Write(f.release.Archive, f.site.Read(older.Archive))
			f.site.Write(f.release.Sums, f.site.Read(older.Sums))
			f.site.Write(f.release.Signature, f.site.Read(older.Signature))
		}, "does not list tofu_1.11.5_linux_amd64.zip"},
		"an empty signature": {func(f *fixture) { f.site.Write(f.release.Signature, nil) }, "the signature of the checksums is bad"},
		"no signature":       {func(f *fixture) { expect.OK(f.t, os.Remove(f.site.Path(f.release.Signature))) }, "404"},
		"another key":        {func(f *fixture) { f.site.Write(releasetest.OpenTofuKey, releasetest.NewKey(f.t).Block()) }, "not the pinned key"},
		"an expired key":     {func(f *fixture) { f.site.Write(releasetest.OpenTofuKey, f.site.Key.ExpiredBlock()) }, "has expired"},
		"a revoked key": {func(f *fixture) {
			f.site.Write(releasetest.OpenTofuKey, slices.Concat(f.site.Key.Block(), f.site.Key.RevokedBlock()))
		}, "is revoked"},
		"an archive without the program": {func(f *fixture) {
			other := f.publish("terraform@1.11.5", linux)
			sums := []byte(strings.ReplaceAll(string(f.site.Read(other.Sums)), "terraform", "tofu"))
			f.site.Write(f.release.Archive, f.site.Read(other.Archive))
			f.site.Write(f.release.Sums, sums)
			f.site.Write(f.release.Signature, f.site.Key.Sign(sums))
		}, "no program called tofu"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.spoil(f)
			refused(t, f.Add(f.ctx, tofu, linux), c.why, "terrace tool retry", "with the mirror again")
			shown := got(f.Show(f.ctx, anyTofu))(t).Tools[0]
			expect.Equal(t, "the status", shown.Status, tools.Failed)
			says(t, shown.Error, c.why)
			says(t, shown.Downloads[0].Text, c.why)
			expect.Equal(t, "archives", f.archives(), nil)
			expect.Equal(t, "the history", got(f.ledger.History(f.ctx, 0))(t)[0].Status, event.Failed)
			_, err := (&tools.Chooser{Catalog: f.catalog(), Platform: linux}).Choose(f.ctx, "net", tools.Want{Name: tofu.String()})
			refused(t, err, c.why)
		})
	}
}

func TestKeysAreFetchedOnceAndCanBeReplaced(t *testing.T) {
	f := newFixture(t)
	f.site.Write(releasetest.TerraformKey, slices.Concat([]byte("Our key:\n"), f.site.Key.ExpiredBlock(), f.site.Key.Block()))
	f.publish(terraform.String(), linux, mac)
	expect.OK(t, f.Add(f.ctx, terraform, linux))
	expect.OK(t, f.Add(f.ctx, terraform, mac))
	expect.Equal(t, "fetches of the key", f.site.Requests(releasetest.TerraformKey), 1)

	pinned := f.site.Key
	f.site.Key = releasetest.NewKey(t)
	f.publish("terraform@2.0.0", linux)
	next := tools.Name{Kind: tools.Terraform, Version: "2.0.0"}
	refused(t, f.Add(f.ctx, next, linux), "not made with the key "+pinned.Fingerprint(), "`terrace tool key terraform FILE`")
	refused(t, f.ReplaceKeys(f.ctx, tools.Terraform, write(t, "key", "no key")), "holds no OpenPGP public key")
	expect.OK(t, f.ReplaceKeys(f.ctx, tools.Terraform, write(t, "key", string(f.site.Key.Block()))))
	expect.OK(t, f.Retry(f.ctx, tools.Selector{Name: next}))
	expect.Equal(t, "the signer", f.catalog().Build(next, linux).Archive.SignedBy, f.site.Key.Fingerprint())

	f.site.Key = pinned
	f.publish("terraform@2.0.1", linux)
	next.Version = "2.0.1"
	refused(t, f.Add(f.ctx, next, linux), "not made with the key")
	expect.OK(t, f.ClearKeys(f.ctx, tools.Terraform))
	expect.OK(t, f.Retry(f.ctx, tools.Selector{Name: next}))
}

func TestAStoredKeyThatExpiredIsFetchedAgain(t *testing.T) {
	f := newFixture(t)
	expect.OK(t, f.Storage.SaveKeyring(f.ctx, tools.OpenTofu, tools.Keyring{Armored: string(f.site.Key.ExpiredBlock())}, ""))
	f.reach(tools.Ready)
}

func TestAClosedNetworkNeedsNoSite(t *testing.T) {
	f := newFixture(t)
	f.Site.Mirror = f.site.Dir
	expect.OK(t, f.Add(f.ctx, tofu, mac))
	expect.OK(t, f.ClearKeys(f.ctx, tools.OpenTofu))

	f.Site.Mirror, f.Site.Archive = f.site.URL, write(t, "renamed.zip", string(f.site.Read(f.release.Archive)))
	refused(t, f.Add(f.ctx, tofu, linux), "tofu_1.11.5_SHA256SUMS and its .gpgsig file beside the archive")
	for _, file := range []string{f.release.Sums, f.release.Signature, releasetest.OpenTofuKey} {
		expect.OK(t, os.WriteFile(filepath.Join(filepath.Dir(f.Site.Archive), filepath.Base(file)), f.site.Read(file), 0o600))
	}
	expect.OK(t, f.Retry(f.ctx, anyTofu))
	expect.Equal(t, "requests", f.site.Requests(""), 0)
}

func TestAMirrorsLoginIsKeptNowhere(t *testing.T) {
	f := newFixture(t)
	var progress strings.Builder
	f.Progress, f.Site.Mirror = &progress, strings.Replace(f.site.URL, "//", "//me:hunter2@", 1)+"?token=hunter2"
	f.reach(tools.Failed)
	expect.OK(t, f.Retry(f.ctx, anyTofu))
	says(t, progress.String(), "downloading "+f.site.URL+"/"+f.release.Archive, "MB, done")
	ring, _, err := f.Storage.Keyring(f.ctx, tools.OpenTofu)
	expect.OK(t, err)
	if all := fmt.Sprint(&progress, ring, got(f.Show(f.ctx, anyTofu))(t), got(f.ledger.History(f.ctx, 0))(t)); strings.Contains(all, "hunter2") {
		t.Errorf("the login shows in %s", all)
	}
}

func TestAddsAtOnceStoreOneTool(t *testing.T) {
	f := newFixture(t)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { return f.Add(f.ctx, tofu, linux) })
	}
	expect.OK(t, group.Wait())
	expect.Equal(t, "builds, archives and downloads", []int{len(f.catalog().Builds), len(f.archives()), f.site.Requests(".zip")}, []int{1, 1, 1})
}

func TestASilentDownloadCanBeRetriedAndThenStoresNothing(t *testing.T) {
	f := newFixture(t)
	finish := f.addHeld(f.ctx)
	expect.Equal(t, "the status", f.build().Status, tools.InProgress)
	f.edit(func(b *tools.Build) { b.Downloader.RenewedAt = time.Now().Add(-time.Hour) })
	says(t, f.build().Error, "the download died")
	expect.OK(t, f.Retry(f.ctx, anyTofu))
	refused(t, finish(), "someone has retried")
	expect.Equal(t, "the status and the archives", fmt.Sprint(f.build().Status, " ", len(f.archives())), "ready 1")
	expect.Equal(t, "logs", len(got(f.Show(f.ctx, anyTofu))(t).Tools[0].Downloads), 2)
}

func TestAnInterruptedDownloadIsAnError(t *testing.T) {
	f := newFixture(t)
	ctx, interrupt := context.WithCancel(f.ctx)
	finish := f.addHeld(ctx)
	interrupt()
	refused(t, finish(), "interrupted")
	expect.Equal(t, "the status", f.build().Status, tools.Failed)
}

func TestWorkersUnpackOnceAndOnlyWhatWasVerified(t *testing.T) {
	f := newFixture(t)
	f.reach(tools.Ready)
	build, cache := f.build(), t.TempDir()
	var group errgroup.Group
	copies := make([]os.FileInfo, 6)
	for i := range copies {
		group.Go(func() error {
			path, err := tools.Unpack(f.ctx, f.Storage, build, cache)
			if err == nil {
				copies[i], err = os.Stat(path)
			}
			return err
		})
	}
	expect.OK(t, group.Wait())
	expect.Equal(t, "several copies", slices.ContainsFunc(copies, func(one os.FileInfo) bool { return !os.SameFile(one, copies[0]) }), false)

	expect.OK(t, os.WriteFile(f.archives()[0], []byte("other"), 0o600))
	path := got(tools.Unpack(f.ctx, f.Storage, build, cache))(t)
	expect.OK(t, os.WriteFile(path, []byte("changed in the cache"), 0o700))
	_, err := tools.Unpack(f.ctx, f.Storage, build, cache)
	refused(t, err, "was changed after it was verified", "`terrace tool add opentofu@1.11.5 --os linux --arch amd64`")
	expect.Equal(t, "what is left", got(filepath.Glob(filepath.Join(cache, "*", "tofu*")))(t), nil)

	expect.OK(t, f.Add(f.ctx, tofu, linux))
	expect.Equal(t, "the program", string(got(os.ReadFile(got(tools.Unpack(f.ctx, f.Storage, f.build(), cache))(t)))(t)), program)
}

func TestDownloadsOutlastABusySiteAndABrokenConnection(t *testing.T) {
	f := newFixture(t)
	f.site.Busy("api.json")
	_, err := f.Site.Newest(f.ctx, tools.OpenTofu, linux)
	refused(t, err, "503 Service Unavailable\nThe site is busy")

	t.Setenv(retry.LimitEnv, "")
	for _, file := range []string{"api.json", releasetest.OpenTofuKey, f.release.Sums, f.release.Signature} {
		f.site.Busy(file)
	}
	f.site.Cut(f.release.Archive)
	expect.OK(t, f.Add(f.ctx, got(f.Site.Newest(f.ctx, tools.OpenTofu, linux))(t), linux))
	expect.Equal(t, "requests for the archive", f.site.Requests(f.release.Archive), 2)
}

func TestTerraformsKeyHasASpareAddress(t *testing.T) {
	f := newFixture(t)
	f.publish(terraform.String(), linux)
	fromMirror := f.Site.Fetch
	f.Site = tools.Site{Fetch: func(ctx context.Context, from string, to io.Writer, limit int64, progress io.Writer) (string, error) {
		if file, isRelease := strings.CutPrefix(from, "https://releases.hashicorp.com/terraform"); isRelease {
			return fromMirror(ctx, f.site.URL+file, to, limit, progress)
		}
		content := f.site.Key.Block()
		if strings.HasPrefix(from, "https://www.hashicorp.com/") {
			content = []byte("<html>Are you a robot?</html>")
		}
		_, err := to.Write(content)
		return from, err
	}}
	expect.OK(t, f.Add(f.ctx, terraform, linux))
	ring, _, err := f.Storage.Keyring(f.ctx, tools.Terraform)
	expect.OK(t, err)
	expect.Text(t, "the key's origin", ring.Origin, "keybase.io")
}
