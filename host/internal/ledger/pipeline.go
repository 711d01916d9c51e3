package ledger

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/sdk"
)

const pipelineKey = "terrace/pipeline.json"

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
