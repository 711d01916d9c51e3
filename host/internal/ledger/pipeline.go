package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	pipelineKey = "terrace/pipeline.json"
	unitSetsKey = "terrace/pipeline-units.json"
)

type pipelineRecord struct {
	header
	// Applied is the last commit that was fully applied, or "" for an empty repository.
	Applied string `json:"applied"`
	// Begun are the commits whose applies began since, from the oldest.
	Begun []string `json:"begun,omitempty"`
}

// PipelineCommits returns the last fully applied commit of a Terragrunt
// repository, and then those that were begun. It returns none before a first apply.
func (l *Ledger) PipelineCommits(ctx context.Context) ([]string, error) {
	record, version, err := readRecord[pipelineRecord](ctx, l, pipelineKey)
	if err != nil {
		return nil, err
	}
	if version == "" {
		return nil, nil
	}
	return append([]string{record.Applied}, record.Begun...), nil
}

// SavePipelineCommits replaces what PipelineCommits returns. It takes at least one.
func (w *Writer) SavePipelineCommits(ctx context.Context, commits ...string) error {
	record := pipelineRecord{header: current, Applied: commits[0]}
	for _, commit := range commits[1:] {
		if commit != record.Applied && !slices.Contains(record.Begun, commit) {
			record.Begun = append(record.Begun, commit)
		}
	}
	_, err := writeRecord(ctx, w.Ledger, pipelineKey, record, sdk.Condition{})
	return err
}

// UnitSet is some units of a Terragrunt repository. Its name is stored.
type UnitSet string

const (
	// Forgotten units are not to be destroyed.
	Forgotten UnitSet = "forgotten"
	// Creating has those whose apply began to create resources, and is not known to have ended.
	Creating UnitSet = "creating"
	// Pending has those that a run skipped, although they had changed.
	Pending UnitSet = "pending"
)

type unitSetsRecord struct {
	header
	Sets map[UnitSet][]string `json:"sets"`
}

// PipelineUnits returns those of a set.
func (l *Ledger) PipelineUnits(ctx context.Context, set UnitSet) ([]string, error) {
	record, _, err := readRecord[unitSetsRecord](ctx, l, unitSetsKey)
	return record.Sets[set], err
}

// PutPipelineUnits adds units to a set, or takes them out. It is for one goroutine at a time.
func (w *Writer) PutPipelineUnits(ctx context.Context, set UnitSet, in bool, units ...string) error {
	record, _, err := readRecord[unitSetsRecord](ctx, w.Ledger, unitSetsKey)
	if err != nil {
		return err
	}
	next := unitSetsRecord{header: current, Sets: map[UnitSet][]string{}}
	maps.Copy(next.Sets, record.Sets)
	next.Sets[set] = slices.DeleteFunc(next.Sets[set], func(unit string) bool { return slices.Contains(units, unit) })
	if in {
		next.Sets[set] = append(next.Sets[set], units...)
	}
	_, err = writeRecord(ctx, w.Ledger, unitSetsKey, next, sdk.Condition{})
	return err
}
