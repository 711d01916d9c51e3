package git

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

const dotGit = ".git"

var (
	scpForm      = regexp.MustCompile(`^(?:([^@/:\s]+)@)?([^@/:\s]+):(\S+)$`)
	defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}
	unsafeInDir  = regexp.MustCompile(`[^A-Za-z0-9_.-]`)
	// OpenTofu reads the ref from a query, where a + is a space.
	refEscaper = strings.NewReplacer("%", "%25", "+", "%2B", "&", "%26", "#", "%23", ";", "%3B")
)

// address is a repository's URL, taken apart from its credentials.
type address struct {
	// plain is the URL with no secret and no trailing slash.
	plain              string
	scheme, host, path string
	// port is empty for the scheme's own.
	port               string
	username, password string
}

func (a address) String() string { return a.plain }

// parseAddress never quotes the URL, which may hold a password.
func parseAddress(raw string) (address, error) {
	raw = strings.TrimRight(strings.TrimPrefix(raw, "git::"), "/")
	if !strings.Contains(raw, "://") {
		parts := scpForm.FindStringSubmatch(raw)
		if parts == nil || strings.Contains(parts[3], "@") {
			return address{}, errors.New("this is no git URL")
		}
		return address{plain: raw, scheme: "ssh", host: parts[2], path: parts[3], username: parts[1]}, nil
	}
	parsed, err := url.Parse(raw)
	switch {
	case err != nil:
		return address{}, errors.New("the URL is malformed")
	case !slices.Contains([]string{"http", "https", "ssh", "git", "file"}, parsed.Scheme):
		return address{}, fmt.Errorf("git has no scheme %q", parsed.Scheme)
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return address{}, errors.New("a git URL takes no query or fragment")
	case parsed.Scheme == "file" && (parsed.Path == "" || parsed.Host != "" && parsed.Host != "localhost"):
		return address{}, errors.New("a file URL needs an absolute path")
	case parsed.Scheme != "file" && parsed.Hostname() == "":
		return address{}, errors.New("the URL names no host")
	}
	where := address{scheme: parsed.Scheme, host: strings.ToLower(parsed.Hostname()), path: parsed.Path, username: parsed.User.Username()}
	if port := parsed.Port(); port != defaultPorts[where.scheme] {
		where.port = port
	}
	where.password, _ = parsed.User.Password()
	parsed.User = nil
	// Over HTTP a user name alone may be a token. Azure DevOps puts the
	// organization there, which the path repeats.
	if where.username != "" && (where.scheme == "ssh" || where.isAzure() && strings.HasPrefix(where.path, "/"+where.username+"/")) {
		parsed.User = url.User(where.username)
	}
	where.plain = parsed.String()
	return where, nil
}

func (a address) sameServer(other address) bool {
	return a.scheme == other.scheme && strings.EqualFold(a.host, other.host) && a.port == other.port
}

// isAzure also knows Azure DevOps Server, by the shape of its paths.
func (a address) isAzure() bool {
	return a.host == "dev.azure.com" || strings.HasSuffix(a.host, ".dev.azure.com") || strings.HasSuffix(a.host, ".visualstudio.com") || strings.Contains(a.path, "/_git/")
}

// isCodeCommit also knows its VPC endpoints and an SSH alias, by the shape of its paths.
func (a address) isCodeCommit() bool {
	return strings.HasPrefix(a.host, "git-codecommit.") || strings.HasPrefix(a.host, "git-codecommit-fips.") || path.Dir(path.Join("/", a.path)) == "/v1/repos"
}

// needsMultiACK knows the servers that refuse a client without that capability.
func (a address) needsMultiACK() bool { return a.isAzure() || a.isCodeCommit() }

// mayTakeSuffix is false where .git is there already, or is known to name nothing.
func (a address) mayTakeSuffix() bool {
	return a.scheme != "file" && !a.isAzure() && !a.isCodeCommit() && !strings.HasSuffix(a.plain, dotGit)
}

// takesSuffix knows the hosts that have every repository under both names.
func (a address) takesSuffix() bool {
	return slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org"}, a.host)
}

// otherSpelling adds .git to a name, or takes it off.
func otherSpelling(name string) string {
	if bare, found := strings.CutSuffix(name, dotGit); found {
		return bare
	}
	return name + dotGit
}

// cacheName is the same for both spellings.
func (a address) cacheName() string {
	bare := strings.TrimSuffix(a.plain, dotGit)
	digest := sha256.Sum256([]byte(bare))
	return fmt.Sprintf("%.40s-%x", unsafeInDir.ReplaceAllString(path.Base(bare), "_"), digest[:10])
}

func (a address) locate(ref, dir string, withSuffix bool) sdk.Location {
	location := sdk.Location{RepoURL: a.plain, TargetRevision: cmp.Or(ref, "HEAD"), Path: path.Clean(dir)}
	if withSuffix {
		location.RepoURL += dotGit
	}
	location.ModuleSource = "git::" + location.RepoURL
	if location.Path != "." {
		location.ModuleSource += "//" + location.Path
	}
	if ref != "" {
		location.ModuleSource += "?ref=" + refEscaper.Replace(ref)
	}
	return location
}
