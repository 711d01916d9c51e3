package cloudjob

import (
	"context"
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// timeToSave is what OpenTofu gets between its interrupt and the cloud's kill.
	timeToSave = 10 * time.Minute
	// ownStatusPatience is short, because a job's network may not reach the cloud's API.
	ownStatusPatience = 20 * time.Second
)

// WithLimit ends a job's context in time for OpenTofu to save its state: after
// limit, or ahead of the cloud's kill if that comes first.
func WithLimit(ctx context.Context, backend sdk.Environment, limit time.Duration) (context.Context, context.CancelFunc) {
	status := ownStatus(ctx, backend)
	stopAt, known := lastSafeMoment(status)
	if known && time.Until(stopAt) < limit {
		return clock.CancelAfter(ctx, time.Until(stopAt), fmt.Errorf(
			"the job was interrupted ahead of the time limit of %s that the cloud gave it; the same command resumes the work", status.Limit))
	}
	return clock.CancelAfter(ctx, limit, fmt.Errorf(
		"the job was interrupted at its time limit of %s; the same command resumes the work, and --job-timeout gives it longer", limit))
}

// ownStatus is empty if the cloud does not tell. The host then stops the job; see follower.watchLimit.
func ownStatus(ctx context.Context, backend sdk.Environment) sdk.JobStatus {
	jobs, runsJobs := backend.(sdk.Jobs)
	if !runsJobs {
		return sdk.JobStatus{}
	}
	ctx, cancel := clock.CancelAfter(ctx, ownStatusPatience, context.DeadlineExceeded)
	defer cancel()
	status, err := jobs.JobStatus(ctx, sdk.JobID{})
	if err != nil {
		return sdk.JobStatus{}
	}
	return status
}

// workingTime is the part of the cloud's limit that lies before the interrupt.
func workingTime(limit time.Duration) time.Duration { return limit - min(timeToSave, limit/4) }

func lastSafeMoment(status sdk.JobStatus) (moment time.Time, known bool) {
	return status.Began.Add(workingTime(status.Limit)), !status.Began.IsZero() && status.Limit > 0
}
