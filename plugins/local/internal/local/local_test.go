package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestConformance(t *testing.T) {
	plugintest.Backend(t, Plugin, sdk.BackendConfig{Prefix: "test", Home: t.TempDir()})
}

func open(t *testing.T, config sdk.BackendConfig) sdk.Environment {
	t.Helper()
	opened, err := plugintest.Connect(t, Plugin).Backend.Open(t.Context(), config)
	expect.OK(t, err)
	return opened
}

func TestReadingCreatesNothing(t *testing.T) {
	ctx, home := t.Context(), filepath.Join(t.TempDir(), "home")
	dev := open(t, sdk.BackendConfig{Prefix: "dev", Home: home})
	_, identityErr := dev.Identity(ctx)
	_, stateErr := dev.State(ctx, "dev-net")
	_, listErr := dev.List(ctx, "", "")
	_, namesErr := dev.ParameterNames(ctx)
	expect.OK(t, errors.Join(identityErr, stateErr, listErr, namesErr, dev.Delete(ctx, "key", sdk.Condition{}), dev.DeleteParameter(ctx, "name")))
	if _, err := os.Stat(home); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the home was created: %v", err)
	}
}

func TestStateIsAPlainFileThatOthersWrite(t *testing.T) {
	ctx, home := t.Context(), t.TempDir()
	dev := open(t, sdk.BackendConfig{Prefix: "dev", Home: home})
	access, err := dev.State(ctx, "dev-net")
	expect.OK(t, err)
	path := filepath.Join(home, "buckets", "dev", "dev-net", "terraform.tfstate")
	if access.Config["path"] != path || !filepath.IsAbs(access.Config["workspace_dir"]) || access.Key != "dev-net/terraform.tfstate" {
		t.Fatalf("State = %+v", access)
	}
	written, err := dev.Put(ctx, access.Key, strings.NewReader("one"), sdk.Condition{})
	expect.OK(t, err)

	// Neither the size nor the time gives the change away.
	expect.OK(t, os.WriteFile(path, []byte("two"), 0o600))
	expect.OK(t, os.Chtimes(path, written.Modified, written.Modified))
	expect.OK(t, os.WriteFile(filepath.Join(filepath.Dir(path), ".terraform.tfstate.lock.info"), nil, 0o600))
	if _, err := dev.Put(ctx, access.Key, strings.NewReader("new"), sdk.Condition{Version: written.Version}); !errors.Is(err, sdk.ErrConflict) {
		t.Errorf("a write over an outside change gave %v", err)
	}
	if page, err := dev.List(ctx, "", ""); err != nil || len(page.Objects) != 1 || page.Objects[0].Key != access.Key {
		t.Errorf("List = %+v, %v; want the state only", page, err)
	}
}

func TestEverythingIsPrivate(t *testing.T) {
	ctx, home := t.Context(), filepath.Join(t.TempDir(), "home")
	dev := open(t, sdk.BackendConfig{Prefix: "dev", Home: home})
	expect.OK(t, dev.Prepare(ctx, sdk.Setup{}))
	expect.OK(t, dev.SetParameter(ctx, "token", "secret"))
	_, err := dev.Put(ctx, "a/b/c", strings.NewReader("secret"), sdk.Condition{})
	expect.OK(t, err)
	expect.OK(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}

func TestKeysStayInsideTheBucket(t *testing.T) {
	home := t.TempDir()
	dev := open(t, sdk.BackendConfig{Prefix: "dev", Home: home})
	for _, key := range []string{"", ".", "../prod/state.yaml", "/absolute", "a//b", "a/", "a/./b", "\xff", ".terrace-work/lock", strings.Repeat("a/", 512) + "b"} {
		if _, err := dev.Put(t.Context(), key, strings.NewReader("x"), sdk.Condition{}); err == nil {
			t.Errorf("the key %q was accepted", key)
		}
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("refused writes left %v", left)
	}
	if _, err := Plugin.Backend.Open(t.Context(), sdk.BackendConfig{Prefix: "..", Home: home}); err == nil {
		t.Error("the prefix .. was accepted")
	}
}

func TestAKeyCanTakeTheNameOfAnEmptiedFolder(t *testing.T) {
	ctx, dev := t.Context(), open(t, sdk.BackendConfig{Prefix: "dev", Home: t.TempDir()})
	_, err := dev.Put(ctx, "a/b/c", strings.NewReader("x"), sdk.Condition{})
	expect.OK(t, err)
	if _, err := dev.Put(ctx, "a", strings.NewReader("x"), sdk.Condition{}); err == nil {
		t.Fatal("an object replaced a folder")
	}
	expect.OK(t, dev.Delete(ctx, "a/b/c", sdk.Condition{}))
	_, err = dev.Put(ctx, "a", strings.NewReader("x"), sdk.Condition{})
	expect.OK(t, err)
}

func TestParametersTakeAnyNameAndAreShared(t *testing.T) {
	ctx, home := t.Context(), t.TempDir()
	dev, prod := open(t, sdk.BackendConfig{Prefix: "dev", Home: home}), open(t, sdk.BackendConfig{Prefix: "prod", Home: home})
	names := []string{"../up", "/entigo-infralib/dev-net-vpc/id", "A", "a", "a/b", strings.Repeat("n", 2000)}
	for _, name := range names {
		expect.OK(t, dev.SetParameter(ctx, name, name+"\xff"))
	}
	for _, name := range names {
		if got, err := prod.Parameter(ctx, name); err != nil || got != (sdk.Parameter{Value: name + "\xff", Indexable: true}) {
			t.Errorf("Parameter(%q) = %+v, %v", name, got, err)
		}
	}
	if got, err := prod.ParameterNames(ctx); err != nil || !slices.Equal(got, names) {
		t.Errorf("ParameterNames = %q, %v", got, err)
	}
}

func TestFlagsReplaceTheDefaults(t *testing.T) {
	dir := t.TempDir()
	settings := fmt.Appendf(nil, `{"local_dir": %q, "local_account": 123456789012}`, dir)
	identity, err := open(t, sdk.BackendConfig{Prefix: "dev", Home: t.TempDir(), Settings: settings}).Identity(t.Context())
	expect.OK(t, err)
	if identity.Account != "123456789012" || identity.Region != "local" || identity.Bucket != filepath.Join(dir, "buckets", "dev") || !strings.Contains(identity.Principal, "@") {
		t.Errorf("Identity = %+v", identity)
	}
}

func TestRemoveDeletesOnlyItsOwnBucketAndOnlyWhenAsked(t *testing.T) {
	ctx, home := t.Context(), t.TempDir()
	dev, prod := open(t, sdk.BackendConfig{Prefix: "dev", Home: home}), open(t, sdk.BackendConfig{Prefix: "prod", Home: home})
	expect.OK(t, dev.SetParameter(ctx, "token", "secret"))
	for _, environment := range []sdk.Environment{dev, prod} {
		_, err := environment.Put(ctx, "a/b", strings.NewReader("x"), sdk.Condition{})
		expect.OK(t, err)
	}
	dir := filepath.Join(home, "buckets", "dev")
	for _, step := range []struct{ bucket, dryRun, wantReport, wantGone bool }{
		{},
		{bucket: true, dryRun: true, wantReport: true},
		{bucket: true, wantReport: true, wantGone: true},
		{bucket: true, wantGone: true},
	} {
		reported := false
		expect.OK(t, dev.(sdk.Remover).Remove(ctx, sdk.Removal{Bucket: step.bucket}, sdk.Setup{DryRun: step.dryRun, Report: func(sdk.Operation) { reported = true }}))
		if _, err := os.Stat(dir); reported != step.wantReport || (err != nil) != step.wantGone {
			t.Errorf("%+v: reported %t, and the folder gave %v", step, reported, err)
		}
	}
	_, objectErr := prod.Stat(ctx, "a/b")
	_, parameterErr := prod.Parameter(ctx, "token")
	expect.OK(t, errors.Join(objectErr, parameterErr))
}
