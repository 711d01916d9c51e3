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
	if live == nil {
		return "", nil
	}
	var status string
	switch live.GetKind() {
	case "PodDisruptionBudget":
		// It is Progressing until it has a status, which nothing gives it here.
		return "Progressing", nil
	case "Ingress":
		status = `{"loadBalancer":{"ingress":[{"ip":"127.0.0.1"}]}}`
	case "Job", "Deployment", "StatefulSet":
		var w workload
		if err := convert(live.Object, &w); err != nil {
			return "", err
		}
		if w.Status.Succeeded > 0 || a.holds(live) {
			return "", nil
		}
		health, status = w.status(live)
	default:
		return "", nil
	}
	return health, a.cluster.patch(ctx, refOf(live), []byte(`{"status":`+status+`}`), "status")
}

func (w workload) status(live *Object) (health, status string) {
	if live.GetKind() == "Job" {
		return "", fmt.Sprintf(`{"succeeded":1,"startTime":%[1]q,"completionTime":%[1]q,
			"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}`, time.Now().UTC().Format(time.RFC3339))
	}
	ready, conditions := w.Spec.Replicas, "null"
	switch w.Spec.Template.Spec.Containers[0].Image {
	case BrokenImage:
		health, ready = "Degraded", 0
		conditions = `[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded","message":"it has timed out progressing"}]`
	case SlowImage:
		health, ready = "Progressing", 0
	}
	return health, fmt.Sprintf(`{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[3]d,"availableReplicas":%[3]d,"conditions":%s}`,
		live.GetGeneration(), w.Spec.Replicas, ready, conditions)
}
