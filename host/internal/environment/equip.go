package environment

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/sdk"
)

// Equip gives a worker what the backend and the plugins have for its bundle,
// here or in a job. cluster is empty for a step without one.
func (e *Environment) Equip(ctx context.Context, job *worker.Job, cluster string) (err error) {
	job.Secrets, job.StateBackend = e.Secrets, e.Description.StateBackend
	if job.Bundle.Type == config.TypeUnit {
		return e.equipUnit(ctx, job)
	}
	if job.Bundle.Type == config.TypeTerraform {
		job.State, err = e.State(ctx, job.Bundle.Step)
		return err
	}
	if cluster != "" {
		job.Cluster = func(ctx context.Context) (sdk.ClusterAccess, error) {
			access, err := e.Backend.(sdk.Clusters).Cluster(ctx, cluster)
			if err != nil {
				err = fmt.Errorf("reach cluster %s: %w", cluster, err)
			}
			return access, err
		}
	}
	job.Engine, err = e.Plugins.Engine(ctx, job.Bundle.Type)
	return err
}

// Trust starts the plugins anew with further roots, for a job, which has no config.
func (e *Environment) Trust(ctx context.Context, certificates []byte) error {
	e.Certificates = certificates
	return e.restart(ctx)
}
