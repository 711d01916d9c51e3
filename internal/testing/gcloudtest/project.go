package gcloudtest

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/serviceusage/v1"
)

const mostServices = 20

// Enable turns APIs on at once, by names such as "run".
func (c *Cloud) Enable(apis ...string) {
	c.With(func(*State) {
		for _, api := range apis {
			c.enabled[api] = 0
		}
	})
}

func (c *Cloud) projectRoutes() []route {
	const api = "cloudresourcemanager"
	return []route{
		on("GET /v1/PROJECT/services:batchGet", "serviceusage", "serviceusage.services.get", c.getServices),
		on("POST /v1/PROJECT/services:batchEnable", "serviceusage", "serviceusage.services.enable", c.enableServices),
		on("GET /v1/(operations/*)", "serviceusage", "serviceusage.operations.get", c.poll),
		on("GET /v1/PROJECT", api, "resourcemanager.projects.get", func(*request) (crm.Project, error) {
			return crm.Project{ProjectId: Project, ProjectNumber: projectNumber}, nil
		}),
		on("POST /v1/PROJECT:getAncestry", api, "resourcemanager.projects.get", func(*request) (found crm.GetAncestryResponse, _ error) {
			for _, id := range []crm.ResourceId{{Type: "project", Id: Project}, {Type: "folder", Id: "7"}, {Type: "organization", Id: Organization}} {
				found.Ancestor = append(found.Ancestor, &crm.Ancestor{ResourceId: &id})
			}
			return found, nil
		}),
		on("POST /v1/PROJECT:getIamPolicy", api, "resourcemanager.projects.getIamPolicy", func(r *request) (*crm.Policy, error) {
			asked, err := decode[crm.GetIamPolicyRequest](r)
			if err != nil {
				return nil, err
			}
			return shown(c.Policy, asked.Options != nil && asked.Options.RequestedPolicyVersion == 3), nil
		}),
		on("POST /v1/PROJECT:setIamPolicy", api, "resourcemanager.projects.setIamPolicy", func(r *request) (*crm.Policy, error) {
			if c.BeforeSetPolicy != nil && c.BeforeSetPolicy(c.Policy) {
				c.Policy.Etag = fmt.Sprint(c.next())
			}
			return c.Policy, c.setPolicy(r, c.Policy)
		}),
	}
}

func (c *Cloud) getServices(r *request) (found serviceusage.BatchGetServicesResponse, _ error) {
	for _, name := range r.URL.Query()["names"] {
		service := &serviceusage.GoogleApiServiceusageV1Service{Name: fmt.Sprintf("projects/%d/services/%s", projectNumber, path.Base(name)), State: "DISABLED"}
		if _, on := c.enabled[strings.TrimSuffix(path.Base(name), ".googleapis.com")]; on {
			service.State = "ENABLED"
		}
		found.Services = append(found.Services, service)
	}
	return found, nil
}

func (c *Cloud) enableServices(r *request) (*operation, error) {
	asked, err := decode[serviceusage.BatchEnableServicesRequest](r)
	if err != nil || len(asked.ServiceIds) > mostServices {
		return nil, invalid("give at most %d services", mostServices)
	}
	return c.begin("", func() error {
		for _, id := range asked.ServiceIds {
			api := strings.TrimSuffix(id, ".googleapis.com")
			c.enabled[api] = 0
			if slices.Contains([]string{"secretmanager", "iam", "run"}, api) {
				c.enabled[api] = 1
			}
		}
		return nil
	}), nil
}

// shown hides conditions from a reader that did not ask for version 3.
func shown(policy *crm.Policy, withConditions bool) *crm.Policy {
	view := &crm.Policy{Etag: policy.Etag, Version: 1}
	for _, binding := range policy.Bindings {
		if binding.Condition != nil && !withConditions {
			binding = &crm.Binding{Role: binding.Role + "_withcond_1", Members: binding.Members}
		}
		view.Bindings = append(view.Bindings, binding)
	}
	return view
}

func (c *Cloud) setPolicy(r *request, stored *crm.Policy) error {
	asked, err := decode[crm.SetIamPolicyRequest](r)
	if err != nil {
		return err
	}
	return c.replacePolicy(stored, asked.Policy)
}

func hasConditions(policy *crm.Policy) bool {
	return slices.ContainsFunc(policy.Bindings, func(binding *crm.Binding) bool { return binding.Condition != nil })
}

func (c *Cloud) replacePolicy(stored, asked *crm.Policy) error {
	if hasConditions(stored) && asked.Version != 3 {
		return invalid("the policy has version 3, and cannot be written with version %d", asked.Version)
	}
	if asked.Etag != stored.Etag {
		return refuse(http.StatusConflict, "There were concurrent policy changes")
	}
	for _, binding := range asked.Bindings {
		if binding.Condition != nil && asked.Version != 3 || strings.Contains(binding.Role, "_withcond_") {
			return invalid("conditions need policy version 3")
		}
		for _, member := range binding.Members {
			if email, isAccount := strings.CutPrefix(member, "serviceAccount:"); isAccount && !c.knows(email) {
				return invalid("Service account %s does not exist.", email)
			}
		}
	}
	stored.Bindings, stored.Etag = asked.Bindings, fmt.Sprint(c.next())
	return nil
}
