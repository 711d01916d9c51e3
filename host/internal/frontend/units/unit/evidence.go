package unit

import (
	"context"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/ledger"
)

// standing is what a unit has to show to those that need it.
type standing struct {
	// receipt is nil if it was never applied.
	receipt *ledger.Receipt
	// stale says why the receipt is not current, and is empty if it is.
	stale string
}

// Wait is evidence that a unit lacks.
type Wait struct {
	// Unit is NAME, or ENVIRONMENT/NAME for one of another environment.
	Unit   string
	Reason string
}

// Label names a producer as it is seen from an environment.
func Label(needed project.Dependency, from string) string {
	if needed.Environment == from {
		return needed.Unit
	}
	return needed.Environment + "/" + needed.Unit
}

// standing is asked only after the unit has finished, if this command runs it.
func (s *Set) standing(ctx context.Context, name string) (standing, error) {
	return s.standings.Get(name, func() (standing, error) {
		record := s.records.Step(name)
		switch {
		case record.Attempt != nil:
			return standing{record.Receipt, "is partly applied"}, nil
		case record.Receipt == nil:
			return standing{nil, "is not applied yet"}, nil
		}
		rendered, err := s.Render(ctx, s.Unit(name))
		switch {
		case err != nil:
			return standing{}, err
		case rendered.Provisional:
			return standing{record.Receipt, "reads outputs that are not current"}, nil
		case !record.IsApplied(rendered.Key):
			return standing{record.Receipt, "has changes that are not applied yet"}, nil
		}
		return standing{receipt: record.Receipt}, nil
	})
}

// checkProducer returns a producer's standing, and what it lacks for a dependency, if anything.
func (s *Set) checkProducer(ctx context.Context, needed project.Dependency) (standing, *Wait, error) {
	label := Label(needed, s.Name)
	owner, err := s.environments.peer(ctx, needed.Environment)
	var found standing
	if err == nil {
		found, err = owner.standing(ctx, needed.Unit)
	}
	if err != nil {
		return found, nil, fmt.Errorf("%s: read %s: %w", needed.Pos, label, err)
	}
	if found.stale != "" {
		return found, &Wait{label, label + " " + found.stale}, nil
	}
	var lacking []string
	for _, name := range needed.Attestations {
		switch given, err := owner.env.Ledger.Attestation(ctx, needed.Unit, found.receipt.Run, name); {
		case err != nil:
			return found, nil, err
		case given == nil:
			lacking = append(lacking, "is not attested "+name+" yet")
		case !given.Passed:
			lacking = append(lacking, strings.TrimSuffix("failed the attestation "+name+": "+given.Reason, ": "))
		}
	}
	if len(lacking) == 0 {
		return found, nil, nil
	}
	return found, &Wait{label, label + " " + strings.Join(lacking, ", and ")}, nil
}
