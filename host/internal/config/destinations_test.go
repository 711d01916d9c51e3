package config

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

func TestDestinations(t *testing.T) {
	for entry, want := range map[string]string{
		"git: {url: u, username: 007, password: 1.10, insecure: yes, author_name: null}": `git {"insecure":"true","password":"1.10","url":"u","username":"007"}`,
		"bucket: {path: a}": `bucket {"path":"a"}`,
		"git: null":         "config.yaml:5: the destination names no place",
		"git: {}":           "has no url",
		"git: {url: 'https://ann:planted@example.org/a'}": "the URL holds a password",
		"git: {url: u, key: k, username: a, password: b}": "key is set together with",
		"git: {url: u, username: a}":                      "username is set without password",
		"git: {url: u, ca_file: corp.pem}":                `there is no file "corp.pem"`,
		"git: {url: u}, bucket: {}":                       "already goes to git",
	} {
		text := "prefix: dev\nsources: [{url: ./x}]\nsteps: [{name: a, type: terraform, modules: [{name: m, source: a/b}]}]\ndestinations:\n  - {name: audit, " + entry + "}"
		cfg, mistakes := Parse(Tree{Files: bundle.Files{MainFile: {Content: []byte(text)}}}, "")
		got := mistakes.Error()
		for _, d := range cfg.Destinations {
			got += d.Plugin.Value + " " + string(d.Settings.JSON())
		}
		if !strings.Contains(got, want) || strings.Contains(got, "planted") || len(mistakes)+len(cfg.Destinations) != 1 {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}
