package web

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

// Checker collects the mistakes in a notifier's settings. It quotes no value.
type Checker struct{ problems sdk.Problems }

// Report notes a mistake at a path such as "oauth", "token_url".
func (c *Checker) Report(message, fix string, path ...string) {
	c.problems = append(c.problems, sdk.Problem{Path: path, Message: message, Fix: fix})
}

// Err returns the mistakes, or nil.
func (c *Checker) Err() error {
	if len(c.problems) == 0 {
		return nil
	}
	return c.problems
}

// Required returns a value without the line end that a stored secret often has.
func (c *Checker) Required(value, fix string, path ...string) string {
	value = strings.TrimSpace(value)
	if value == "" {
		c.Report("is missing", fix, path...)
	}
	return value
}

// URL parses a required HTTP or HTTPS address. It is empty after a mistake.
func (c *Checker) URL(value, fix string, path ...string) *url.URL {
	value = c.Required(value, fix, path...)
	if value == "" {
		return &url.URL{}
	}
	parsed, err := url.Parse(value)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		c.Report("is no URL that starts with https://", fix, path...)
		return &url.URL{}
	}
	return parsed
}

// SecureURL is URL for a public service, which plain HTTP reaches only on this machine.
func (c *Checker) SecureURL(value, fix string, path ...string) *url.URL {
	parsed := c.URL(value, fix, path...)
	ip, _ := netip.ParseAddr(parsed.Hostname())
	if parsed.Scheme == "http" && !ip.IsLoopback() && parsed.Hostname() != "localhost" {
		c.Report("would send a credential in the clear", "start it with https://", path...)
	}
	return parsed
}
