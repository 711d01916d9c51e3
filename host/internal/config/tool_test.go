package config_test

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

func TestAStepsToolIsAnExactReleaseOfTheStatedKind(t *testing.T) {
	for _, c := range []struct{ top, tool, mistake string }{
		{"", "opentofu@1.12.0-rc1", ""},
		{"", "terraform@1.15.5", ""},
		{"enable_opentofu: false", "terraform@1.15.5", ""},
		{"enable_opentofu: true", "terraform@1.15.5", "config.yaml:5: the tool terraform@1.15.5 is Terraform, but OpenTofu is asked for"},
		{"enable_opentofu: false", "opentofu@1.11.5", "but Terraform is asked for"},
		{"", "tofu@1.11.5", `config.yaml:5: there is no tool called "tofu"`},
		{"", "opentofu@1.11", "names no exact version"},
		{"", "opentofu@latest", "names no exact version"},
	} {
		text := "prefix: dev\n" + c.top + "\nsources: [{url: https://example.org/m}]\nsteps:\n  - {name: net, type: terraform, tool: " + c.tool + "}\n"
		_, diags := config.Parse(config.Tree{Files: bundle.Files{config.MainFile: {Content: []byte(text)}}}, "")
		if err := diags.Err(); (err == nil) != (c.mistake == "") || err != nil && !strings.Contains(err.Error(), c.mistake) {
			t.Errorf("%s with %q: %v; want %q", c.tool, c.top, err, c.mistake)
		}
	}
}
