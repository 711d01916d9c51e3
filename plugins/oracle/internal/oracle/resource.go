package oracle

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

// patience is what a vault, a key or a change in IAM may take.
const patience = 15 * time.Minute

// Lifecycle states that several services share.
const (
	active          = "ACTIVE"
	deleting        = "DELETING"
	pendingDeletion = "PENDING_DELETION"
)

// resource is what terrace needs to know of any of the SDK's models.
type resource struct {
	ID, Name, State string
	Tags            map[string]string
	Created         time.Time

	// Management is a vault's own endpoint.
	Management string
	// Statements are a policy's.
	Statements []string
	// RouteTable is a VCN's default one.
	RouteTable string
	// Updated is when a container instance last changed.
	Updated time.Time
}

func summary[State ~string](id, name *string, state State, tags map[string]string, created *common.SDKTime) resource {
	return resource{ID: optional.Value(id), Name: optional.Value(name), State: string(state), Tags: tags, Created: optional.Value(created).Time}
}

func each[T any](models []T, summarise func(T) resource) (all []resource) {
	for _, model := range models {
		all = append(all, summarise(model))
	}
	return all
}

func (r resource) gone() bool { return r.State == "DELETED" || r.State == "TERMINATED" }

func (r resource) changing() bool {
	return strings.HasSuffix(r.State, "ING") || r.State == "SCHEDULING_DELETION" || r.State == "CANCELLING_DELETION"
}

// isBeingDeleted is true from the call that deletes a resource, or schedules that.
func (r resource) isBeingDeleted() bool {
	return r.gone() || slices.Contains([]string{deleting, "TERMINATING", "SCHEDULING_DELETION", pendingDeletion}, r.State)
}

// deletionIn adds an hour, since exactly the shortest time is refused.
func deletionIn(days int) *common.SDKTime {
	return &common.SDKTime{Time: time.Now().UTC().Add(time.Duration(24*days+1) * time.Hour).Truncate(time.Second)}
}

func denied(err error) bool { return errors.Is(err, sdk.ErrDenied) }

func notFound(err error) bool { return errors.Is(err, sdk.ErrNotFound) }
