package oracle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/oracle/oci-go-sdk/v65/containerinstances"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// abandonedAfter is far longer than a host takes to see that its job has ended.
	abandonedAfter = 10 * time.Minute
	// creationPatience bounds the look at a new instance, during which nobody follows its job.
	creationPatience = 3 * time.Minute
	// graceSeconds lets OpenTofu save its state when a person stops an instance.
	graceSeconds = 300
)

// stopped is about a container instance.
func (r resource) stopped() bool { return r.State == "INACTIVE" || r.State == "FAILED" }

// instances takes "" for those of any name.
func (e *environment) instances(name string) collection {
	api := e.api.Containers
	return collection{
		kind: "container instance",
		page: func(ctx context.Context, page *string) ([]resource, *string, error) {
			listed, err := oci.Call(ctx, api.ListContainerInstances, containerinstances.ListContainerInstancesRequest{CompartmentId: &e.compartment, DisplayName: optional.Text(name), Page: page})
			return each(listed.Items, func(i containerinstances.ContainerInstanceSummary) resource {
				found := summary(i.Id, i.DisplayName, i.LifecycleState, i.FreeformTags, i.TimeCreated)
				found.Updated = optional.Value(i.TimeUpdated).Time
				return found
			}), listed.OpcNextPage, err
		},
		get: func(ctx context.Context, id string) (resource, error) {
			i, err := oci.Call(ctx, api.GetContainerInstance, containerinstances.GetContainerInstanceRequest{ContainerInstanceId: &id})
			return summary(i.Id, i.DisplayName, i.LifecycleState, i.FreeformTags, i.TimeCreated), err
		},
	}
}

func (e *environment) ownInstances(ctx context.Context) ([]resource, error) {
	all, err := e.instances("").list(ctx)
	return slices.DeleteFunc(all, func(i resource) bool { return i.Tags[environmentTag] != e.environmentID() }), err
}

func (e *environment) instanceURL(id string) string {
	return "https://cloud.oracle.com/container-instances/" + id + "?region=" + e.region
}

// launch tries each availability domain that the subnet reaches, since limits are by domain.
func (e *environment) launch(ctx context.Context, name string, box container, network *sdk.Network) (id string, err error) {
	port, domains, err := e.place(ctx, network)
	if err != nil {
		return "", err
	}
	e.sweep(ctx)
	for _, domain := range domains {
		var made containerinstances.CreateContainerInstanceResponse
		made, err = oci.Call(ctx, e.api.Containers.CreateContainerInstance, containerinstances.CreateContainerInstanceRequest{
			OpcRetryToken: new(retryToken(slices.Concat([]string{e.compartment, name, domain}, e.homeless.of(name))...)),
			CreateContainerInstanceDetails: containerinstances.CreateContainerInstanceDetails{
				CompartmentId: &e.compartment, DisplayName: &name, FreeformTags: e.tags(), AvailabilityDomain: &domain, Shape: new(e.given.shape()),
				ShapeConfig: &containerinstances.CreateContainerInstanceShapeConfigDetails{Ocpus: new(float32(1)), MemoryInGBs: new(float32(8))},
				Containers:  []container{box}, Vnics: []vnic{port},
				ContainerRestartPolicy: containerinstances.ContainerInstanceContainerRestartPolicyNever, GracefulShutdownTimeoutInSeconds: new(int64(graceSeconds)),
			},
		})
		if oci.OutOfRoom(err) {
			continue
		}
		if err != nil {
			return "", err
		}
		id = optional.Value(made.Id)
		// The lack of capacity may show only now. JobStatus explains any other failure.
		err = e.awaitCreation(ctx, made.OpcWorkRequestId)
		if err == nil || !oci.SaysNoCapacity(err.Error()) {
			return id, nil
		}
		e.homeless.add(name, id)
		if err := e.deleteInstance(ctx, id); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("%w: no availability domain has room for a %s: %w", sdk.ErrTryAgain, e.given.shape(), err)
}

func (e *environment) awaitCreation(ctx context.Context, work *string) error {
	if work == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, creationPatience)
	defer cancel()
	return e.awaitWork(ctx, *work)
}

// homeless holds, by name, the instances that this process made and that found no capacity.
type homeless struct {
	mu  sync.Mutex
	ids map[string][]string
}

func (h *homeless) add(name, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ids == nil {
		h.ids = map[string][]string{}
	}
	h.ids[name] = append(h.ids[name], id)
}

func (h *homeless) of(name string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.ids[name])
}

// sweep deletes what could not delete itself and had no host, since stopped
// instances count against the limits. What it misses, the next job's start finds.
func (e *environment) sweep(ctx context.Context) {
	all, _ := e.ownInstances(ctx)
	for _, left := range all {
		if left.stopped() && time.Since(left.Updated) > abandonedAfter {
			_ = oci.Do(ctx, e.api.Containers.DeleteContainerInstance, containerinstances.DeleteContainerInstanceRequest{ContainerInstanceId: &left.ID})
		}
	}
}

// deleteInstance leaves one that is on its way, as after a job that deleted itself.
func (e *environment) deleteInstance(ctx context.Context, id string) error {
	var begun containerinstances.DeleteContainerInstanceResponse
	err := settle.RetryFor(ctx, patience, oci.Busy, func() error {
		found, err := e.instances("").get(ctx, id)
		if oci.Missing(err) || found.isBeingDeleted() {
			return nil
		} else if err != nil {
			return err
		}
		begun, err = oci.Call(ctx, e.api.Containers.DeleteContainerInstance, containerinstances.DeleteContainerInstanceRequest{ContainerInstanceId: &id})
		return err
	})
	if begun.OpcWorkRequestId != nil {
		return e.awaitWork(ctx, *begun.OpcWorkRequestId)
	}
	return err
}

func (e *environment) awaitWork(ctx context.Context, id string) error {
	return settle.RetryFor(ctx, patience, stillChanging, func() error {
		work, err := oci.Call(ctx, e.api.Containers.GetWorkRequest, containerinstances.GetWorkRequestRequest{WorkRequestId: &id})
		switch {
		case err != nil, work.Status == containerinstances.OperationStatusSucceeded:
			return err
		case work.Status == containerinstances.OperationStatusFailed, work.Status == containerinstances.OperationStatusCanceled:
			return fmt.Errorf("%s is %s: %s", work.OperationType, work.Status, e.workErrors(ctx, &id))
		}
		return fmt.Errorf("the work request %s %w", id, errChanging)
	})
}

// workErrors only adds to another failure, so it has none of its own.
func (e *environment) workErrors(ctx context.Context, id *string) string {
	listed, _ := oci.Call(ctx, e.api.Containers.ListWorkRequestErrors, containerinstances.ListWorkRequestErrorsRequest{WorkRequestId: id})
	var messages []string
	for _, failure := range listed.Items {
		messages = append(messages, optional.Value(failure.Message))
	}
	return strings.Join(messages, "; ")
}
