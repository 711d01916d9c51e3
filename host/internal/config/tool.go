package config

import (
	"cmp"

	"github.com/terrace-iac/terrace/host/internal/tools"
)

// ToolOf returns what the config, which may be nil, says about the tool of an OpenTofu step.
func (c *Config) ToolOf(step *Step) tools.Want {
	c = cmp.Or(c, &Config{})
	want := tools.Want{Name: step.Tool.Value, Kind: tools.OpenTofu, KindAssumed: !c.KindStated, Pos: cmp.Or(step.Tool.Pos, step.Pos)}
	if c.UseTerraform || c.KeptOnTerraform[step.Name] {
		want.Kind = tools.Terraform
	}
	return want
}

// ToolClaims lists that for all OpenTofu steps of a config, which may be nil.
func (c *Config) ToolClaims() (claims []tools.Claim) {
	if c == nil {
		return nil
	}
	for _, step := range c.Steps {
		if step.Type.Value == TypeTerraform {
			claims = append(claims, tools.Claim{User: tools.User{Type: tools.Step, Name: step.Name}, Want: c.ToolOf(step)})
		}
	}
	return claims
}
