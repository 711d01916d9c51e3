package explain

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/config/render"
)

func TestChoose(t *testing.T) {
	inputs := []render.Explanation{{Path: "size"}, {Path: "size_limit"}, {Path: "labels.team"}, {Path: "labels.kubernetes.io/role"}}
	for wanted, want := range map[string]string{
		"size": "size", "siz": "size size_limit", "labels": "labels.team labels.kubernetes.io/role", "labels.kubernetes.io/role": "labels.kubernetes.io/role",
		"labls": `did you mean "labels"?`, "labels.taem": `did you mean "labels.team"?`, "elsewhere": "use one of: size, size_limit, labels,",
	} {
		chosen, err := choose(inputs, wanted, "net.main")
		var paths []string
		for _, input := range chosen {
			paths = append(paths, input.Path)
		}
		if err == nil && strings.Join(paths, " ") != want || err != nil && !strings.Contains(err.Error(), "fix: "+want) {
			t.Errorf("%s: got %q and %v, want %q", wanted, paths, err, want)
		}
	}
}

func TestEveryTextIsMasked(t *testing.T) {
	const secret = "hunter2-9f3a"
	secrets := mask.New()
	secrets.Add(secret)
	pos := diag.Pos{File: secret}
	module := Module{Source: secret, URL: secret, Version: secret, Inputs: []render.Explanation{{
		Path: secret, Value: "postgres://" + secret, Origin: render.Origin{Pos: pos, Text: secret}, Overrode: []render.Origin{{Pos: pos, Text: secret}},
		Tags: []render.TagExplanation{{Pos: pos, Tag: secret, Alternatives: []render.Alternative{{Lookup: secret, Where: secret, Reason: secret}}}},
	}}}
	module.hide(secrets)
	if text, err := json.Marshal(module); err != nil || strings.Contains(string(text), secret) || !module.Inputs[0].Secret {
		t.Errorf("got %s (%v)", text, err)
	}
}
