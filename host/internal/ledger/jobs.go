package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

// A job of a command with the lease lies apart from one that only reads, so
// that the next holder finds all that it has to wait for.
const (
	leasedJobsPrefix  = sdk.JobFolder + "leased/"
	readingJobsPrefix = sdk.JobFolder + "reading/"
)

// JobFile names an object that passes between the host and a job.
type JobFile string

// The files of a job, beside its reports.
const (
	JobRequest JobFile = "request.json"
	JobBundle  JobFile = "bundle.tar.gz"
	JobPlan    JobFile = "plan.tar.zst"
	jobClaim   JobFile = "claim.json"
	jobStop    JobFile = "stop"
)

// JobReport names the nth part of what a job reports, from 0.
func JobReport(n int) JobFile { return JobFile(fmt.Sprintf("reports/%06d.json", n)) }

// JobFolder is one job's part of the bucket. Its writes need no lease: a host
// that lost it must still be able to stop its jobs.
type JobFolder struct {
	sdk.JobID
	Leased bool
	ledger *Ledger
}

// Job returns a job's folder.
func (l *Ledger) Job(id sdk.JobID, leased bool) JobFolder { return JobFolder{id, leased, l} }

// LeasedJobs lists the jobs that commands with the lease did not clear away.
func (l *Ledger) LeasedJobs(ctx context.Context) ([]JobFolder, error) {
	objects, err := l.list(ctx, leasedJobsPrefix)
	var folders []JobFolder
	for _, object := range objects {
		if parts := strings.SplitN(strings.TrimPrefix(object.Key, leasedJobsPrefix), "/", 3); len(parts) == 3 {
			folders = append(folders, l.Job(sdk.JobID{Step: parts[0], ID: parts[1]}, true))
		}
	}
	return slices.Compact(folders), err
}

func (f JobFolder) key(file JobFile) string {
	prefix := readingJobsPrefix
	if f.Leased {
		prefix = leasedJobsPrefix
	}
	return prefix + f.Step + "/" + f.ID + "/" + string(file)
}

// File returns one of the job's files.
func (f JobFolder) File(file JobFile) Blob { return Blob{f.ledger, f.key(file)} }

type claimRecord struct {
	header
	By string `json:"by"`
}

// Claim decides once who has the job: one worker, or a host that calls it off.
// It returns the winner. by must differ for each process.
func (f JobFolder) Claim(ctx context.Context, by string) (winner string, err error) {
	claim := claimRecord{current, by}
	_, err = writeRecord(ctx, f.ledger, f.key(jobClaim), claim, asRead(""))
	if errors.Is(err, sdk.ErrConflict) {
		claim, _, err = readRecord[claimRecord](ctx, f.ledger, f.key(jobClaim))
	}
	return claim.By, err
}

// AskToStop makes the job's worker interrupt its work.
func (f JobFolder) AskToStop(ctx context.Context) error { return f.File(jobStop).Write(ctx, nil) }

// AskedToStop is false if the bucket cannot tell.
func (f JobFolder) AskedToStop(ctx context.Context) bool {
	found, _ := f.File(jobStop).Exists(ctx)
	return found
}

// Clear deletes the folder. The request goes first: a worker that starts late
// claims the job and then reads the request, so it finds one of the two against it.
func (f JobFolder) Clear(ctx context.Context) error {
	if err := f.File(JobRequest).Delete(ctx); err != nil {
		return err
	}
	objects, err := f.ledger.list(ctx, f.key(""))
	if err != nil {
		return err
	}
	_, err = readEach(objects, func(object sdk.Object) (struct{}, error) {
		return struct{}{}, f.ledger.delete(ctx, object.Key, sdk.Condition{})
	})
	return err
}
