package oracle

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	// listedWithin is how long a new instance may be missing from the list.
	listedWithin = 2 * time.Minute
)

func (e *environment) PrepareJobs(ctx context.Context, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	// The network comes last, so it shows a caller without IAM rights that the identity was made.
	if err := e.ensureJobIdentity(ctx, setup); denied(err) {
		if found, _ := e.subnets("").find(ctx, e.subnet()); found == nil {
			return needsAdministrator(err)
		}
	} else if err != nil {
		return err
	}
	return e.ensureNetwork(ctx, setup)
}

func (e *environment) ensureJobIdentity(ctx context.Context, setup sdk.Setup) error {
	iam, err := e.iam(ctx)
	if err != nil {
		return err
	}
	rule := fmt.Sprintf("ALL {resource.type = 'computecontainerinstance', resource.compartment.id = '%s'}", e.compartment)
	if _, err := iam.ensure(ctx, iam.dynamicGroup(e.jobGroup(), rule), setup); err != nil {
		return err
	}
	// One that exists is never changed, since its owner may have narrowed it.
	_, err = iam.ensure(ctx, iam.policy(e.jobGroup(), e.grant("dynamic-group "+e.jobGroup(), "manage all-resources")...), setup)
	return err
}

func (e *environment) StartJob(ctx context.Context, id sdk.JobID, job sdk.Job) error {
	box, err := e.containerFor(job, stepLog(id))
	if err != nil {
		return err
	}
	found, err := e.findInstance(ctx, id)
	if err != nil {
		return err
	}
	if found != nil {
		return nil
	}
	made, err := e.launch(ctx, e.instance(id.Step, id.ID), box, job.Network)
	if err != nil {
		return err
	}
	e.launched.Store(id, launch{made, time.Now()})
	return nil
}

// launch is an instance that this process made.
type launch struct {
	instance string
	at       time.Time
}

// findInstance takes a deleted one too, for as long as the service lists it.
// One that is too new for the list must not read as unknown, or the host calls its job off.
func (e *environment) findInstance(ctx context.Context, id sdk.JobID) (*resource, error) {
	all, err := e.instances(e.instance(id.Step, id.ID)).all(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(found resource) bool { return slices.Contains(e.homeless.of(found.Name), found.ID) })
	if len(all) > 0 {
		e.launched.Delete(id)
		// An older one found no capacity.
		return new(slices.MaxFunc(all, func(a, b resource) int { return a.Created.Compare(b.Created) })), nil
	}
	if own, known := e.launched.Load(id); known && time.Since(own.(launch).at) < listedWithin {
		return &resource{ID: own.(launch).instance}, nil
	}
	return nil, nil
}

func (e *environment) JobStatus(ctx context.Context, id sdk.JobID) (status sdk.JobStatus, err error) {
	if id == (sdk.JobID{}) {
		return ownStatus()
	}
	found, err := e.findInstance(ctx, id)
	if err != nil {
		return status, err
	}
	if found != nil {
		status.URL = e.instanceURL(found.ID)
		if !found.stopped() && !found.gone() {
			return status, nil
		}
	}
	switch log, err := e.read(ctx, stepLog(id)); {
	case err == nil:
		status.Failure = failureIn(string(log))
	case found != nil && found.stopped():
		status.Failure = e.failureOf(ctx, found)
	case !notFound(err):
		return status, err
	case found == nil:
		return status, fmt.Errorf("the container instance %s: %w", e.instance(id.Step, id.ID), sdk.ErrNotFound)
	default:
		status.Failure = fmt.Sprintf("the container instance is deleted and left no log; unless someone deleted it, check that the policy %s lets it use the bucket %s", e.jobGroup(), e.bucket())
	}
	status.Ended = true
	return status, nil
}

// ownStatus is that of the job in which this process runs.
func ownStatus() (sdk.JobStatus, error) {
	began, beganErr := strconv.ParseInt(os.Getenv(beganVariable), 10, 64)
	limit, limitErr := time.ParseDuration(os.Getenv(secondsVariable) + "s")
	if beganErr != nil || limitErr != nil {
		return sdk.JobStatus{}, fmt.Errorf("this is no job: %w", sdk.ErrNotFound)
	}
	return sdk.JobStatus{Began: time.Unix(began, 0), Limit: limit}, nil
}

// EndJob takes the log last, since an instance that still runs would write it again.
func (e *environment) EndJob(ctx context.Context, id sdk.JobID) error {
	found, err := e.findInstance(ctx, id)
	if found != nil {
		err = e.deleteInstance(ctx, found.ID)
	}
	if err != nil {
		return err
	}
	e.launched.Delete(id)
	return e.Delete(ctx, stepLog(id), sdk.Condition{})
}
