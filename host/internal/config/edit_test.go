package config_test

import (
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestWithKeyChangesNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		"# prefix: note\nprefix: dev # ours\nsteps: [{prefix: dev}]\n": "# prefix: note\nprefix: live # ours\nsteps: [{prefix: dev}]\n",
		"steps: []\r\n":                       "prefix: live\r\nsteps: []\r\n",
		"---\nsteps: []":                      "---\nsteps: []\nprefix: live\n",
		`{"prefix": "dev", "steps": []}`:      `{"prefix": "live", "steps": []}`,
		`{"steps": []}`:                       `{"prefix": "live", "steps": []}`,
		"x-name: &n dev\nprefix: *n\n":        "x-name: &n dev\nprefix: live\n",
		"prefix: &n dev\nsteps: [{name: *n}]": "",
	} {
		expect.Equal(t, text, string(config.WithKey([]byte(text), "prefix", "live")), want)
	}
}
