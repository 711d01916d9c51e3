package migrate

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Blocks is a migration as HCL.
type Blocks struct {
	// Import is for the step's include folder, and Removed for the old root.
	Import, Removed string
	// Notes say what the blocks leave to a person.
	Notes diag.List
}

// Blocks writes the moves as blocks, which never hold a secret.
func (m *Migration) Blocks() Blocks {
	var b Blocks
	b.writeImports(m)
	b.writeRemovals(m)
	return b
}

// withoutTags keeps terrace from reading a tag in the strings of an included file.
var withoutTags = strings.NewReplacer("{{", `{\u007b`)

func (b *Blocks) writeImports(m *Migration) {
	var out strings.Builder
	out.WriteString("# For the step's include folder. Delete it once it is applied.\n")
	for _, one := range m.moves {
		id := withoutTags.Replace(value.QuoteHCL(one.id.text))
		if one.id.secret {
			parameter := fmt.Sprintf("import-%.6x", sha256.Sum256([]byte(one.to.String())))
			id = `"{{ .output-custom.` + parameter + ` }}"`
			b.Notes.Warn(diag.Pos{}, fmt.Sprintf("the identifier of %s is a secret, so its block reads a custom parameter", one.from),
				fmt.Sprintf("store it with `terrace add-custom --key %s`; --format commands --show-sensitive prints it", parameter))
		}
		fmt.Fprintf(&out, "\nimport {\n  to = %s\n  id = %s\n}\n", withoutTags.Replace(one.to.String()), id)
	}
	b.Import = out.String()
}

// removedBlock needs its lifecycle: without it Terraform destroys the resource.
const removedBlock = `
removed {
  from = %s

  lifecycle {
    destroy = false
  }
}
`

// writeRemovals gives a block only to a resource of which every instance
// moves, in every instance of its module, because a block takes no keys.
func (b *Blocks) writeRemovals(m *Migration) {
	moves := map[*instance]bool{}
	for _, one := range m.moves {
		moves[one.from] = !one.stays
	}
	var out strings.Builder
	out.WriteString("# For the old root, once the step has imported these. Delete their resource blocks there.\n")
	for _, declared := range groupBy(m.state.instances, func(one *instance) string { return withoutKeys(one.String()) }) {
		var commands []string
		for _, one := range declared {
			if moves[one] {
				commands = append(commands, removeCommand(one))
			}
		}
		switch block := withoutKeys(declared[0].String()); len(commands) {
		case 0:
		case len(declared):
			fmt.Fprintf(&out, removedBlock, block)
		default:
			partly := fmt.Sprintf("%s moves only in part (%d of %d instances), so it gets no removed block", block, len(commands), len(declared))
			b.Notes.Warn(diag.Pos{}, partly, "run the `state rm` commands in the comment that stands in its place")
			fmt.Fprintf(&out, "\n# %s.\n# Run these, and only then take the instances out of count or for_each:\n#   %s\n", partly, strings.Join(commands, "\n#   "))
		}
	}
	b.Removed = out.String()
}

// groupBy keeps the order in which the groups first appear.
func groupBy[T any, K comparable](all []T, by func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, one := range all {
		place, found := places[by(one)]
		if !found {
			place, groups = len(groups), append(groups, nil)
			places[by(one)] = place
		}
		groups[place] = append(groups[place], one)
	}
	return groups
}
