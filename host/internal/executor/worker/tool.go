package worker

import "github.com/terrace-iac/terrace/host/internal/tools"

// tool returns the name and the path of the executable that runs the job.
func (j *Job) tool() (name, path string, err error) {
	kind := tools.OpenTofu
	if j.Terraform {
		kind = tools.Terraform
	}
	path = j.Program
	if path == "" {
		path, err = tools.OnPath(kind)
	}
	return kind.Program(), path, err
}
