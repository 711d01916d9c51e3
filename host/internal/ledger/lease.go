package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	leaseTerm    = 60 * time.Second
	renewalEvery = leaseTerm / 6
	// checkEvery is how soon a machine that wakes from sleep looks at its lease.
	checkEvery = time.Second
)

// ErrLeaseLost means that another run may be working on the environment.
var ErrLeaseLost = errors.New("this run lost the environment's lease, so it stops and writes nothing more")

// Holder is who has the lease.
type Holder struct {
	Run       string          `json:"run"`
	Command   string          `json:"command"`
	Principal string          `json:"principal"`
	Process   machine.Process `json:"process"`
	Since     time.Time       `json:"since"`
	RenewedAt time.Time       `json:"renewed_at"`
}

func (h Holder) String() string {
	if h.Command == "" {
		return "an unknown holder"
	}
	return fmt.Sprintf("`terrace %s` by %s (%s, since %s)", h.Command, h.Principal, h.Process, h.Since.Format(time.RFC3339))
}

// Abandoned says whether the holder seems to be gone. A renewal far in the
// future counts too, or a clock that is ahead would keep the lease for that long.
func (h Holder) Abandoned() bool {
	return h.Process.Dead() || time.Since(h.RenewedAt).Abs() > leaseTerm
}

// Gone is Abandoned without trust in another machine's clock. Of a holder
// there, only watching the lease can prove it.
func (h Holder) Gone() bool { return h.Process.Here() && h.Abandoned() }

// HeldError is the refusal to start a second run.
type HeldError struct{ Holder Holder }

func (e *HeldError) Error() string {
	return "the environment is locked: its lease is held by " + e.Holder.String()
}

type leaseRecord struct {
	header
	Holder
}

// Holder returns who has the lease, or nil.
func (l *Ledger) Holder(ctx context.Context) (*Holder, error) {
	record, version, err := readRecord[leaseRecord](ctx, l, leaseKey)
	if err != nil {
		return nil, err
	}
	if version == "" {
		return nil, nil
	}
	return &record.Holder, nil
}

// Unlock takes the lease from the given run, which stops at its next renewal.
// A damaged lease is removed whatever the run.
func (l *Ledger) Unlock(ctx context.Context, run string) error {
	for {
		record, version, err := readRecord[leaseRecord](ctx, l, leaseKey)
		switch {
		case errors.Is(err, errDamaged):
		case err != nil || version == "":
			return err
		case record.Run != run:
			return &HeldError{record.Holder}
		}
		if err := l.delete(ctx, leaseKey, asRead(version)); !errors.Is(err, sdk.ErrConflict) {
			return err
		}
	}
}

// lease is the right to write, renewed in the background.
type lease struct {
	ledger *Ledger
	// lose is called once another run may have taken over.
	lose func(cause error)
	stop func()

	mu      sync.Mutex
	holder  Holder
	version string
	// renewed is holder.RenewedAt on the monotonic clock.
	renewed time.Time
	lost    bool
}

// takeLease returns a *HeldError if another run has the lease.
func (l *Ledger) takeLease(ctx context.Context, holder Holder, notice func(string), lose func(error)) (*lease, error) {
	for {
		version, err := l.awaitVacancy(ctx, notice)
		if err != nil {
			return nil, err
		}
		held := &lease{ledger: l, holder: holder, version: version, lose: lose}
		// An interrupt must not leave it unknown whether the lease was taken.
		if err := held.write(context.WithoutCancel(ctx)); errors.Is(err, sdk.ErrConflict) {
			continue
		} else if err != nil {
			return nil, err
		}
		// Renewals go on after an interrupt, while OpenTofu saves its state. A loss is reported through lose.
		held.stop = clock.Every(checkEvery, func() { _ = held.confirm(context.WithoutCancel(ctx), renewalEvery) })
		return held, nil
	}
}

// awaitVacancy returns the version of a lease that may be replaced.
func (l *Ledger) awaitVacancy(ctx context.Context, notice func(string)) (version string, err error) {
	found, version, err := readRecord[leaseRecord](ctx, l, leaseKey)
	switch {
	case err != nil || version == "":
		return "", err
	case found.Process.Dead():
		notice("Taking over the lease of " + found.String() + ", which has ended.")
		return version, nil
	case !found.Abandoned():
		return "", &HeldError{found.Holder}
	}
	notice(fmt.Sprintf("The lease of %s looks abandoned. Watching it for %s; `terrace unlock --yes` frees it at once.", found, leaseTerm))
	for start := time.Now(); time.Since(start) < leaseTerm; {
		if err := clock.Pause(ctx, renewalEvery/5); err != nil {
			return "", err
		}
		again, now, err := readRecord[leaseRecord](ctx, l, leaseKey)
		if err != nil {
			return "", err
		}
		if now == "" {
			return "", nil
		}
		if now != version {
			return "", &HeldError{again.Holder}
		}
	}
	return version, nil
}

func (h *lease) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewalEvery)
	defer cancel()
	now, next := time.Now(), h.holder
	next.RenewedAt = now.UTC()
	version, err := writeRecord(ctx, h.ledger, leaseKey, leaseRecord{current, next}, asRead(h.version))
	if err == nil {
		h.holder, h.version, h.renewed = next, version, now
	}
	return err
}

// confirm makes sure that the lease is still held, renewing it if the last
// renewal is older than maxAge.
func (h *lease) confirm(ctx context.Context, maxAge time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost {
		return ErrLeaseLost
	}
	if h.age() < maxAge {
		return nil
	}
	// A bucket that hangs must not keep the run going past its term.
	ctx, cancel := context.WithTimeout(ctx, renewalEvery)
	defer cancel()
	err := h.write(ctx)
	if errors.Is(err, sdk.ErrConflict) {
		// An earlier renewal may have landed although it reported a failure.
		if found, version, _ := readRecord[leaseRecord](ctx, h.ledger, leaseKey); found.Run == h.holder.Run {
			h.version = version
			err = h.write(ctx)
		}
	}
	if err == nil || !errors.Is(err, sdk.ErrConflict) && h.age() < leaseTerm-2*renewalEvery {
		return nil
	}
	h.lost = true
	err = fmt.Errorf("%w (%w)", ErrLeaseLost, err)
	h.lose(err)
	return err
}

// age asks both clocks, because the monotonic one stands still while a laptop sleeps.
func (h *lease) age() time.Duration {
	return max(time.Since(h.renewed), time.Since(h.holder.RenewedAt))
}
