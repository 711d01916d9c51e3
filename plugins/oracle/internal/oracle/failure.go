package oracle

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/containerinstances"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	lastLines  = 20
	largestLog = 256 << 10
)

// endLine is how job.sh closes a log. A job that is killed may write more after it.
var endLine = regexp.MustCompile(`terrace: the job ended with status (\d+)\n`)

// stepLog is where a step's job leaves its log before it deletes its instance.
func stepLog(id sdk.JobID) string { return logFolder + "steps/" + id.Step + "/" + id.ID + ".log" }

// failureIn reads such a log, and returns "" for a job that succeeded.
func failureIn(log string) string {
	ends := endLine.FindAllStringSubmatchIndex(log, -1)
	if len(ends) == 0 {
		return tail(log)
	}
	end := ends[len(ends)-1]
	status := log[end[2]:end[3]]
	if status == "0" {
		return ""
	}
	return strings.TrimSpace("the container exited with status " + status + "\n" + tail(log[:end[0]]))
}

// meaningOfStatus has those with which job.sh ends when it can leave no log.
var meaningOfStatus = map[int]string{
	121: ": the job's image lacks curl or openssl",
	122: ": the job could not write to the bucket; check that its subnet has a route to Object Storage, and the policy of its dynamic group",
}

// failureOf says as much as the service knows of an instance that left no log in the bucket.
func (e *environment) failureOf(ctx context.Context, stopped *resource) string {
	api := e.api.Containers
	whole, _ := api.GetContainerInstance(ctx, containerinstances.GetContainerInstanceRequest{ContainerInstanceId: &stopped.ID})
	reasons := []string{"the container instance is " + stopped.State, optional.Value(whole.LifecycleDetails)}
	works, _ := api.ListWorkRequests(ctx, containerinstances.ListWorkRequestsRequest{
		CompartmentId: &e.compartment, ResourceId: &stopped.ID, Status: containerinstances.ListWorkRequestsStatusFailed,
	})
	for _, work := range works.Items {
		reasons = append(reasons, e.workErrors(ctx, work.Id))
	}
	for _, box := range whole.Containers {
		ended, _ := api.GetContainer(ctx, containerinstances.GetContainerRequest{ContainerId: box.ContainerId})
		status := optional.Value(ended.ExitCode)
		if status != 0 {
			reasons[0] = fmt.Sprintf("the container exited with status %d%s", status, meaningOfStatus[status])
		}
		// 0 is also what a container shows that never got to exit.
		if ended.ExitCode != nil && status == 0 && stopped.State != "FAILED" && len(works.Items) == 0 {
			return ""
		}
		reasons = append(reasons, tail(e.containerLog(ctx, box.ContainerId)))
	}
	return strings.Join(slices.Compact(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })), "\n")
}

// containerLog is empty if the service refuses, as it does for a container that is INACTIVE.
func (e *environment) containerLog(ctx context.Context, id *string) string {
	response, err := e.api.Containers.RetrieveLogs(ctx, containerinstances.RetrieveLogsRequest{ContainerId: id})
	if err != nil {
		return ""
	}
	defer response.Content.Close()
	log, _ := io.ReadAll(io.LimitReader(response.Content, largestLog))
	return string(log)
}

func tail(log string) string {
	lines := strings.Split(strings.TrimSpace(log[max(0, len(log)-largestLog):]), "\n")
	return strings.Join(lines[max(0, len(lines)-lastLines):], "\n")
}
