package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/sdk"
)

type approvalRecord struct {
	header
	approval.Record
}

// Answers are numbered and never replaced, so that their order does not depend
// on anyone's clock and an approver needs only the right to create objects.
func answersPrefix(step, digest string) string { return approvalsPrefix + step + "/" + digest + "/" }

// Answer stores an approval or a rejection.
func (l *Ledger) Answer(ctx context.Context, record approval.Record) error {
	return appendRecord(ctx, l, answersPrefix(record.Step, record.Digest), approvalRecord{current, record})
}

// appendRecord stores a record under the next free number.
func appendRecord[T any](ctx context.Context, l *Ledger, prefix string, record T) error {
	earlier, err := l.list(ctx, prefix)
	if err != nil {
		return err
	}
	number := 0
	if len(earlier) > 0 {
		_, _ = fmt.Sscanf(earlier[len(earlier)-1].Key[len(prefix):], "%d", &number) // A stray object counts as 0.
	}
	for {
		number++
		_, err := writeRecord(ctx, l, fmt.Sprintf("%s%06d.json", prefix, number), record, asRead(""))
		if !errors.Is(err, sdk.ErrConflict) {
			return err
		}
	}
}

// LastAnswer returns the answer that counts for a digest, or nil.
func (l *Ledger) LastAnswer(ctx context.Context, step, digest string) (*approval.Record, error) {
	answers, err := l.answers(ctx, answersPrefix(step, digest))
	if err != nil {
		return nil, err
	}
	if len(answers) == 0 {
		return nil, nil
	}
	last := answers[len(answers)-1]
	if last.Step != step || last.Digest != digest {
		return nil, fmt.Errorf("the last record in %s answers another plan; approve or reject the digest again", answersPrefix(step, digest))
	}
	return &last, nil
}

func (l *Ledger) answers(ctx context.Context, prefix string) ([]approval.Record, error) {
	return readAll(ctx, l, prefix, func(object sdk.Object) (approval.Record, error) {
		record, _, err := readRecord[approvalRecord](ctx, l, object.Key)
		// Or an approver's clock that is ahead would lengthen the approval.
		setBack(lead(record.At, object), &record.At, &record.Expires)
		return record.Record, err
	})
}
