package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

const stable = "stable"

var (
	tagPattern = regexp.MustCompile(`\{\{.*?\}\}`)
	// loginPattern also matches a port before a path that holds an @, which portPattern tells apart.
	loginPattern = regexp.MustCompile(`://[^/:\[]*:[^@]+@`)
	portPattern  = regexp.MustCompile(`://[^/:]*:\d+/`)
)

// HoldsPassword reports a URL with a password in it, which would end up in
// rendered files and in messages.
func HoldsPassword(url string) bool {
	url = tagPattern.ReplaceAllString(url, "tag")
	return loginPattern.MatchString(url) && !portPattern.MatchString(url)
}

func (o *Object) readSource() {
	source := &Source{
		Pos:          o.Pos,
		URL:          o.tagged("url", tags.OutsideSteps),
		Version:      o.tagged("version", tags.OutsideSteps),
		ForceVersion: o.Flag("force_version", false),
		Include:      values(o.words("include")),
		Exclude:      values(o.words("exclude")),
		RepoPath:     o.tagged("repo_path", tags.OutsideSteps),
		CAFile:       o.readCAFile(),
		Insecure:     o.Flag("insecure", false),
		Ref:          o.readRef(),
		Ignore:       o.Text("ignore"),
		Submodules:   o.Flag("submodules", false),
		UseDigests:   o.Flag("use_oci_digests", false),
		Settings:     o.settings("settings", tags.OutsideSteps),
		written:      o.Value,
	}
	o.readSourceLogin(source)
	o.readSignature(source)
	for _, skipped := range o.words("skip_versions") {
		if o.Fits(skipped, "an item of skip_versions", Rule{release.pattern, "write a version such as v1.2.3"}) {
			source.SkipVersions = append(source.SkipVersions, skipped)
		}
	}
	o.Require("the source", "add the address of a repository, or a path that starts with ./ or ../", "url")
	sound := o.checkSourceVersion(source)
	o.checkSourceKind(source)
	switch {
	case HoldsPassword(source.URL.Value):
		o.mistakes.Add(source.URL.Pos, "the URL holds a password, which would be written into every step's files",
			`move the login to the source's username and password, as in password: "{{ .output-custom.git-password }}"`)
	case strings.HasPrefix(source.URL.Value, "oci:") && !source.InRegistry():
		o.mistakes.Add(source.URL.Pos, "a registry's URL starts with "+OCIScheme, "write "+OCIScheme+strings.TrimLeft(source.URL.Value[len("oci:"):], "/"))
	case isBare(source):
		o.mistakes.Add(source.URL.Pos, fmt.Sprintf("%q is neither a URL nor a path that starts with ./, ../ or /", source.URL.Value),
			fmt.Sprintf("write ./%s for a folder, or the repository's whole URL, as in https://example.org/modules.git", source.URL.Value))
	case source.URL.Value != "":
		if !sound {
			source.Version, source.ForceVersion = Text{}, false
		}
		o.config.Sources = append(o.config.Sources, source)
	}
}

// isBare reports a url that is no folder and lacks the colon of a scheme or of git@host:path.
func isBare(source *Source) bool {
	return source.URL.Value != "" && !source.Local() && !hasTags(source.URL) && !strings.Contains(source.URL.Value, ":")
}

func (o *Object) checkSourceVersion(source *Source) bool {
	switch {
	case source.Local() || hasTags(source.Version):
		return true
	case source.ForceVersion && !o.Has("version"):
		o.mistakes.Add(o.KeyPos("force_version"), "force_version needs a version", "add the tag, branch or commit as version, or remove force_version")
		return false
	case source.ForceVersion:
		return o.Fits(source.Version, "version", GitRef)
	default:
		return source.Version.Value != stable && o.Fits(source.Version, "version", release)
	}
}

func (o *Object) readRef() (ref Ref) {
	o.Child("ref", func(o *Object) {
		name := func(key string) string {
			word := o.word(key)
			o.Fits(word, key, GitRef)
			return word.Value
		}
		ref.Ref = sdk.Ref{Commit: name("commit"), Digest: name("digest"), Name: name("name"), Semver: o.word("semver").Value, Tag: name("tag"), Branch: name("branch")}
	})
	if ref.Ref == (sdk.Ref{}) {
		return ref
	}
	ref.Pos = o.KeyPos("ref")
	for _, key := range o.among("version", "force_version", "skip_versions") {
		o.mistakes.Add(o.KeyPos(key), key+" is set together with ref", "keep ref to follow one revision, or version to walk through releases")
	}
	return ref
}

// checkSourceKind refuses what no plugin gets to see.
func (o *Object) checkSourceKind(source *Source) {
	if source.InRegistry() && o.config.UseTerraform {
		o.mistakes.Add(source.URL.Pos, "Terraform cannot read modules from an OCI registry", "use the source's git repository, or remove enable_opentofu: false")
	}
	if !source.Local() {
		return
	}
	for _, key := range o.among("ref", "ignore", "submodules", "use_oci_digests", "verify_signature", "signature",
		"bearer_token", "ssh_key", "known_hosts", "insecure_ignore_host_key", "docker_config") {
		o.mistakes.Add(o.KeyPos(key), key+" is not for a folder, which is read as it is", "remove it")
	}
	// Only a warning, since the Infralib agent takes these.
	for _, key := range o.among("version", "force_version", "skip_versions") {
		o.mistakes.Warn(o.KeyPos(key), key+" has no effect on a folder, which is read as it is", "remove it, or name a git repository's tags with url: file:///PATH")
	}
}

// Diagnose gives a file and a line to a plugin's complaints about the entry's keys or its settings.
func (s *Source) Diagnose(problems sdk.Problems) (mistakes diag.List) {
	for _, problem := range problems {
		within := Settings{Pos: s.Pos, Value: s.written}
		if !s.Settings.IsZero() && (len(problem.Path) == 0 || s.Settings.Value.Entry(problem.Path[0]) != nil || s.written.Entry(problem.Path[0]) == nil) {
			within = s.Settings
		}
		mistakes = append(mistakes, within.Diagnose(sdk.Problems{problem})...)
	}
	return mistakes
}

func (o *Object) readLogin(userKey, passwordKey string) (user, password Text) {
	user, password = o.tagged(userKey, tags.OutsideSteps), o.tagged(passwordKey, tags.OutsideSteps)
	if o.Has(userKey) == o.Has(passwordKey) {
		return user, password
	}
	given, missing := userKey, passwordKey
	if o.Has(passwordKey) {
		given, missing = missing, given
	}
	o.mistakes.Add(o.KeyPos(given), given+" is set without "+missing, "set both or neither; quote a value that starts with a symbol")
	return Text{}, Text{}
}

func (o *Object) readCAFile() Text {
	name := o.word("ca_file")
	if _, found := o.config.Certificates[name.Value]; found || name.Value == "" {
		return name
	}
	fix := words.Suggest(name.Value, slices.Sorted(maps.Keys(o.config.Certificates)))
	if fix == "" {
		fix = "put the file into " + o.config.Tree.Name(CertificatesDir) + ", and give its name within that folder"
	}
	o.mistakes.Add(name.Pos, fmt.Sprintf("there is no file %q in %s/", name.Value, CertificatesDir), fix)
	return Text{}
}
