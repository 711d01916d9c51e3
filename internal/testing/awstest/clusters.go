package awstest

import "path"

// cluster is what DescribeCluster says of one. moto's have endpoints that do not exist.
type cluster struct {
	Name      string `json:"name"`
	Status    string `json:"status"`
	Endpoint  string `json:"endpoint"`
	Authority struct {
		Data []byte `json:"data"`
	} `json:"certificateAuthority"`
}

// AddCluster makes EKS describe a real API server under a name.
func (c *Cloud) AddCluster(name, server string, ca []byte) {
	added := cluster{Name: name, Status: "ACTIVE", Endpoint: server}
	added.Authority.Data = ca
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clusters = append(c.clusters, added)
}

func (c *Cloud) describeCluster(r *request) (reply, error) {
	c.mu.Lock()
	clusters := c.clusters
	c.mu.Unlock()
	for _, found := range clusters {
		if found.Name == path.Base(r.URL.Path) {
			return jsonReply(map[string]cluster{"cluster": found})
		}
	}
	return c.forward(r)
}
