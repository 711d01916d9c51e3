package gcloudtest

import (
	"google.golang.org/api/clouddeploy/v1"
)

// otherRoutes serve what only a test creates: clusters, and the Infralib agent's part of Cloud Deploy.
func (c *Cloud) otherRoutes() []route {
	const api, place = "clouddeploy", " /v1/(PROJECT/locations/*/"
	return []route{
		on("GET"+place+"clusters/*)", "container", "container.clusters.get", getter(c.Clusters)),
		on("GET"+place+"operations/*)", api, "clouddeploy.operations.get", c.poll),
		on("GET"+place+"targets/*)", api, "clouddeploy.targets.get", getter(c.Targets)),
		on("GET"+place+"deliveryPipelines)", api, "clouddeploy.deliveryPipelines.list", func(r *request) (found clouddeploy.ListDeliveryPipelinesResponse, _ error) {
			found.DeliveryPipelines, found.NextPageToken = page(r, below(c.Pipelines, r.name))
			return found, nil
		}),
		on("DELETE"+place+"targets/*)", api, "clouddeploy.targets.delete", deleteLater(c, c.Targets)),
		on("DELETE"+place+"deliveryPipelines/*)", api, "clouddeploy.deliveryPipelines.delete", func(r *request) (*operation, error) {
			if r.query("force") != "true" {
				return nil, invalid("%s has releases", r.name)
			}
			return deleteLater(c, c.Pipelines)(r)
		}),
	}
}

func deleteLater[T any](c *Cloud, byName map[string]*T) func(*request) (*operation, error) {
	return func(r *request) (*operation, error) {
		_, err := getter(byName)(r)
		return c.begin(Parent+"/", func() error {
			delete(byName, r.name)
			return nil
		}), err
	}
}
