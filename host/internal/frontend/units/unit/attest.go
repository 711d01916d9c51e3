package unit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/words"
)

// ResultOf returns pass or fail.
func ResultOf(passed bool) string {
	if passed {
		return "pass"
	}
	return "fail"
}

// Attest attaches a result to a unit's current receipt. If given names a receipt,
// that one has to be the unit's last, and the documents may have moved on. It follows Load.
func (s *Set) Attest(ctx context.Context, given ledger.Attestation) (ledger.Attestation, error) {
	u := s.Unit(given.Unit)
	if u == nil {
		return given, s.NoSuchUnit(given.Unit, s.Graph.Order)
	}
	if !slices.Contains(u.Attestations, given.Name) {
		fix := cmp.Or(words.Suggest(given.Name, u.Attestations), "add {name: "+given.Name+", from: external} to its attestations")
		return given, diag.Errorf(u.Pos, fix, "unit %s declares no attestation %q", u.Name, given.Name)
	}
	if err := s.checkReceipt(ctx, given); err != nil {
		return given, err
	}
	// Whoever attests may lack the right to read secrets, and then cannot have pasted one from here.
	_ = s.env.LoadSecrets(ctx, s.records)
	given.Receipt, given.By, given.At = s.records.Step(u.Name).Receipt.Run, s.env.Describe().Principal, time.Now().UTC()
	given.Reason, given.URL = s.env.Secrets.String(given.Reason), s.env.Secrets.String(given.URL)
	if err := s.env.Ledger.Attest(ctx, given); err != nil {
		return given, err
	}
	detail := strings.TrimSpace(fmt.Sprintf("%s %s: %s %s %s", u.Name, given.Name, ResultOf(given.Passed), given.Reason, given.URL))
	return given, s.env.Ledger.Note(ctx, ledger.Entry{ID: ledger.NewID(given.At), Command: "unit attest", By: given.By, At: given.At, Status: event.Succeeded, Detail: detail})
}

func (s *Set) checkReceipt(ctx context.Context, given ledger.Attestation) error {
	record := s.records.Step(given.Unit)
	if given.Receipt != "" && record.Receipt != nil && record.Attempt == nil {
		if record.Receipt.Run != given.Receipt {
			return fmt.Errorf("nothing was attested: the receipt of %s is now %s, not %s; check the unit again", given.Unit, record.Receipt.Run, given.Receipt)
		}
		return nil
	}
	found, err := s.standing(ctx, given.Unit)
	if err == nil && found.stale != "" {
		err = fmt.Errorf("nothing was attested: %s %s; `terrace unit reconcile -e %s` gives it a current receipt", given.Unit, found.stale, s.Name)
	}
	return err
}
