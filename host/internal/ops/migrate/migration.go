package migrate

import (
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Request is what a migration is worked out from.
type Request struct {
	State *State
	Plan  *Plan
	Items []Item
	Types Types
	// AllowSecrets admits items with an identifier that is a secret.
	AllowSecrets bool
}

// Migration is the moves of the items that succeeded.
type Migration struct {
	// Findings are items that failed, or whose result is in doubt.
	Findings diag.List
	// Notes say what else a person has to do or know.
	Notes diag.List

	state *State
	moves []move
}

// Resolve works out the moves. An item moves whole or not at all, and no
// instance leaves the old state unless it is imported.
func Resolve(r Request) *Migration {
	m := &Migration{state: r.State}
	taken := claims{from: map[address]int{}, to: map[address]int{}}
	for _, item := range r.Items {
		paired, failure := r.resolve(item)
		if failure == nil {
			failure = taken.add(paired.moves, item.pos.Line)
		}
		if failure != nil {
			m.Findings.Warn(item.pos, "this item is left out: "+failure.cause, failure.fix)
			continue
		}
		m.moves = append(m.moves, paired.moves...)
		for _, doubt := range paired.doubts {
			m.Findings.Warn(item.pos, doubt.cause, doubt.fix)
		}
	}
	if left := uncovered(r.State, r.Items); len(left) > 0 {
		m.Notes.Warn(diag.Pos{}, "in no item, and so staying in the old state: "+some(left), "`terrace migrate-config --import-file` writes their items")
	}
	return m
}

func (r Request) resolve(item Item) (pairing, *problem) {
	if _, _, failure := item.sources(r.State); failure != nil {
		// A misspelt type is not one to add to the table.
		return pairing{}, failure
	}
	form, failure := r.Types.form(item.typ)
	if failure != nil {
		return pairing{}, failure
	}
	paired, failure := item.pair(r.State, r.Plan)
	if failure != nil {
		return paired, failure
	}
	for i, m := range paired.moves {
		id, err := form.identify(m.from)
		planned := r.Plan.byAddress[m.to]
		switch {
		case err != nil:
			return paired, problemf("give the type another identification in a --types-file", "%s has no identifier: %v", m.from, err)
		case id.secret && !r.AllowSecrets:
			return paired, problemf("use --format blocks, which keeps it out, or print it with --show-sensitive", "the identifier of %s is a secret", m.from)
		case r.State.deposed[withoutKeys(m.from.String())]:
			return paired, problemf("apply the old root first, and save its state again", "removing %s would also forget a deposed object, which nothing imports", m.from.resource)
		case planned == nil:
			paired.moves[i].stays = true
			paired.doubts = append(paired.doubts, problemf("correct the destination, or plan the step again",
				"the plan has no %s, so its import would fail, and %s gets no removal", m.to, m.from))
		case differ(r.Plan.heldID(planned), m.from.text("id")):
			return paired, problemf("choose another destination, or remove the item", "%s already manages another object than %s", m.to, m.from)
		}
		if m.from.tainted {
			paired.doubts = append(paired.doubts, problemf("apply the old root first, or untaint it", "%s is tainted, which an import forgets", m.from))
		}
		paired.moves[i].id = id
	}
	return paired, nil
}

// differ says whether two values are both known, and are not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// claims has the line of the item that took each address.
type claims struct{ from, to map[address]int }

// add takes all of the moves' addresses, or none.
func (c claims) add(moves []move, line int) *problem {
	for i, m := range moves {
		var cause string
		if first, taken := c.from[m.from.address]; taken {
			cause = fmt.Sprintf("%s is already moved by the item on line %d", m.from, first)
		} else if first, taken := c.to[m.to]; taken {
			cause = fmt.Sprintf("%s is already the destination of the item on line %d", m.to, first)
		} else {
			c.from[m.from.address], c.to[m.to] = line, line
			continue
		}
		for _, undone := range moves[:i] {
			delete(c.from, undone.from.address)
			delete(c.to, undone.to)
		}
		return &problem{cause, "name each instance once"}
	}
	return nil
}
