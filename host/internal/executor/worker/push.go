package worker

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// PushedFile returns the argument of `state push`, or "" for another command.
func PushedFile(args []string) string {
	if len(args) < 3 || !slices.Equal(args[:2], []string{"state", "push"}) {
		return ""
	}
	return args[len(args)-1]
}

// checkPush refuses a state that was pulled through terrace, which masked its
// secrets. It returns the command's input.
func (t *tofu) checkPush(args []string, stdin io.Reader) (_ io.Reader, err error) {
	var state []byte
	if file := PushedFile(args); file == "-" && stdin != nil {
		if state, err = io.ReadAll(stdin); err != nil {
			return nil, err
		}
		stdin = bytes.NewReader(state)
	} else if file != "" {
		state, _ = os.ReadFile(t.folder.resolve(file)) // The tool reports a file that cannot be read.
	}
	if bytes.Contains(state, []byte(mask.Placeholder)) {
		return nil, fmt.Errorf("nothing was pushed: this state holds %q where terrace masked a secret, and would replace the real value. "+
			"Edit a copy of the state's object in the bucket, not the output of `state pull`. If the text belongs there, write its first bracket as \\u0028", mask.Placeholder)
	}
	return stdin, nil
}

// notePush deletes errored.tfstate once a command has pushed it.
func (t *tofu) notePush(args []string) error {
	if file := PushedFile(args); file == "" || filepath.Clean(t.folder.resolve(file)) != t.folder.path(UnsavedStateFile) {
		return nil
	}
	return (&Unsaved{Path: t.folder.path(UnsavedStateFile)}).Remove()
}
