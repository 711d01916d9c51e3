package ledger

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	pipelineKey  = "terrace/pipeline.json"
	forgottenKey = "terrace/pipeline-forgotten.json"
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

type forgottenRecord struct {
	header
	Units []string `json:"units"`
}

// ForgottenUnits returns those of a Terragrunt repository that are not to be destroyed.
func (l *Ledger) ForgottenUnits(ctx context.Context) ([]string, error) {
	record, _, err := readRecord[forgottenRecord](ctx, l, forgottenKey)
	if err != nil {
		return nil, err
	}
	return record.Units, nil
}

// SaveForgottenUnits replaces what ForgottenUnits returns.
func (w *Writer) SaveForgottenUnits(ctx context.Context, units []string) error {
	_, err := writeRecord(ctx, w.Ledger, forgottenKey, forgottenRecord{header: current, Units: units}, sdk.Condition{})
	return err
}
