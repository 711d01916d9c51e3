package worker

import (
	"fmt"
	"regexp"
)

const (
	unmarkedOutput = "Output refers to sensitive values"
	// markedOutputFile is removed with the other stray files when the folder is laid out again.
	markedOutputFile = "terrace_%s_override.tf"
)

var outputBlock = regexp.MustCompile(`^output "([\w-]+)"`)

// unmarkedOutputs names the outputs in a step's main.tf that the tool refused because
// some part of them is sensitive. A called module need not declare that, so no file tells it.
func (t *tofu) unmarkedOutputs(said *transcript) (names []string) {
	for _, d := range said.errors {
		if t.job.Checkout != nil || t.dir != "" || d.Summary != unmarkedOutput || d.Range == nil || d.Range.Filename != "main.tf" || d.Snippet == nil {
			continue
		}
		block := outputBlock.FindStringSubmatch(d.Snippet.Code)
		if block != nil && !t.folder.exists(fmt.Sprintf(markedOutputFile, block[1])) {
			names = append(names, block[1])
		}
	}
	return names
}

func (t *tofu) markSensitive(outputs []string) error {
	for _, name := range outputs {
		override := fmt.Appendf(nil, "output %q {\n  sensitive = true\n}\n", name)
		if err := t.folder.write(fmt.Sprintf(markedOutputFile, name), override); err != nil {
			return err
		}
	}
	return nil
}
