package hclfile_test

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestWhatWouldOverflowTheParserIsRefused(t *testing.T) {
	const many = 100_000
	for name, test := range map[string]struct{ text, want string }{
		"brackets.tf":    {"a = 1\nb = " + strings.Repeat("(", many), "brackets.tf:2: brackets are nested more than 200"},
		"signs.tf":       {"a = " + strings.Repeat("!", many) + "true", "more than 20,000 operators"},
		"choices.tfvars": {"a = " + strings.Repeat("x ? f(1, 2) : ", many) + "1", "more than 20,000 operators"},
		"template.tf":    {`a = "` + strings.Repeat("%{if x}", many) + `"`, "more than 20,000 operators"},
		"lists.tf.json":  {"{\n\"a\": " + strings.Repeat("[", many), "lists.tf.json:2: brackets are nested"},
		"text.tf.json":   {`{"a": "${` + strings.Repeat("(", many) + `}"}`, "brackets are nested"},
		"broken.tf.json": {`{"a" 1, "b": ` + strings.Repeat("[", many), "brackets are nested"},
		"large.tf":       {strings.Repeat("#", 4<<20+1), "larger than 4 MiB"},
	} {
		_, _, refusal := hclfile.Parse(name, []byte(test.text))
		expect.Error(t, refusal, test.want)
	}
}

func TestALargeOrdinaryFileIsParsed(t *testing.T) {
	for name, text := range map[string]string{
		"list.tf":      "a = [" + strings.Repeat("[-1],\n", 30_000) + "]",
		"deepest.tf":   "a = " + strings.Repeat("(", 200) + "1" + strings.Repeat(")", 200) + "\nb = [1]",
		"list.tf.json": `{"a": [` + strings.Repeat(`["(((("], `, 1000) + "1]}",
	} {
		_, problems, refusal := hclfile.Parse(name, []byte(text))
		expect.OK(t, refusal)
		expect.Equal(t, name+" has mistakes", problems.HasErrors(), false)
	}
}
