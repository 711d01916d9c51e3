package plugin

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// location is a URL, or a file on this machine, which has the scheme "file".
type location struct{ url *url.URL }

// parseLocation never quotes a URL, which may hold a password.
func parseLocation(text string) (location, error) {
	if !strings.Contains(text, "://") {
		absolute, err := filepath.Abs(text)
		return location{&url.URL{Scheme: "file", Path: absolute}}, err
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return location{}, errors.New("the URL is malformed")
	}
	if parsed.Scheme != "https" && parsed.Scheme != "http" && parsed.Scheme != "file" {
		return location{}, fmt.Errorf("plugins cannot be fetched over %s: use https or a path", parsed.Scheme)
	}
	return location{parsed}, nil
}

func optionalLocation(what, text string) (*location, error) {
	if text == "" {
		return nil, nil
	}
	parsed, err := parseLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return &parsed, nil
}

func (l location) isFile() bool { return l.url.Scheme == "file" }

// isSecure says that nobody on the network can change what is read.
func (l location) isSecure() bool {
	host := l.url.Hostname()
	return l.url.Scheme != "http" || host == "localhost" || net.ParseIP(host).IsLoopback()
}

// origin is the form in which a location is recorded: with no credentials.
func (l location) origin() string {
	if l.isFile() {
		return l.url.Path
	}
	public := *l.url
	public.User = nil
	return public.String()
}

// String also leaves out the query, which may be a signature.
func (l location) String() string {
	if l.isFile() {
		return l.url.Path
	}
	public, _, _ := strings.Cut(l.origin(), "?")
	return public
}

func (l location) join(name string) location {
	joined := *l.url
	joined.Path, joined.RawPath = path.Join("/", joined.Path, name), ""
	return location{&joined}
}

// resolve follows a link in the document at l.
func (l location) resolve(link string) (location, error) {
	target, err := l.url.Parse(link)
	if err != nil {
		return location{}, errors.New("a URL in it is malformed")
	}
	if target.Scheme == "file" && !l.isFile() {
		return location{}, errors.New("it points to a file on this machine")
	}
	return parseLocation(target.String())
}

// locations lists where to look for what lies at origin. A mirror replaces
// the origin, and holds the binary at mirrorPath or the file under its own name.
func (in *Installs) locations(origin location, mirrorPath string) []location {
	if in.mirror != nil {
		return []location{in.mirror.join(mirrorPath), in.mirror.join(path.Base(origin.url.Path))}
	}
	// The lock holds no credentials, so the index lends its own to its host.
	if in.index != nil && in.index.url.Scheme == origin.url.Scheme && in.index.url.Host == origin.url.Host {
		origin.url.User = in.index.url.User
	}
	return []location{origin}
}
