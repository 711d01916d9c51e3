package kubetest

import (
	"context"
	"fmt"
	"time"
)

type workload struct {
	Spec struct {
		Replicas int
		Template struct {
			Spec struct{ Containers []struct{ Image string } }
		}
	}
	Status struct{ Succeeded int }
}

// runWorkload gives an object, which may be nil, the status that nodes would
// lead to. It returns its health if that is other than Healthy.
func (a *ArgoCD) runWorkload(ctx context.Context, live *Object) (health string, err error) {
	if live == nil || live.GetKind() != "Job" && live.GetKind() != "Deployment" && live.GetKind() != "StatefulSet" {
		return "", nil
	}
	var w workload
	if err := convert(live.Object, &w); err != nil {
		return "", err
	}
	if w.Status.Succeeded > 0 {
		return "", nil
	}
	ready, conditions := w.Spec.Replicas, "null"
	switch w.Spec.Template.Spec.Containers[0].Image {
	case BrokenImage:
		health, ready, conditions = "Degraded", 0, `[{"type":"Progressing","status":"False","message":"it has timed out progressing"}]`
	case SlowImage:
		health, ready = "Progressing", 0
	}
	status := fmt.Sprintf(`{"replicas":%d,"readyReplicas":%d,"conditions":%s}`, w.Spec.Replicas, ready, conditions)
	if live.GetKind() == "Job" {
		status = fmt.Sprintf(`{"succeeded":1,"startTime":%[1]q,"completionTime":%[1]q,
			"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}`, time.Now().UTC().Format(time.RFC3339))
	}
	return health, a.cluster.patch(ctx, refOf(live), []byte(`{"status":`+status+`}`), "status")
}
