package oracletest

import (
	"fmt"
	"net/http"
	"slices"
)

var network = service{"iaas", "/20160918"}

type networkFields struct {
	VCN          string   `json:"vcnId,omitempty"`
	Blocks       []string `json:"cidrBlocks,omitempty"`
	Block        string   `json:"cidrBlock,omitempty"`
	Enabled      bool     `json:"isEnabled,omitempty"`
	DefaultTable string   `json:"defaultRouteTableId,omitempty"`
	Domain       string   `json:"availabilityDomain,omitempty"`
	Private      bool     `json:"prohibitPublicIpOnVnic,omitempty"`

	routes []routeRule
}

type routeRule struct{ Destination, NetworkEntityID string }

func (c *Cloud) networkRoutes() {
	inVCN := func(_ *exchange, r *resource) error {
		if vcn := c.byID(r.VCN); !vcn.live() {
			return errHidden
		} else if vcn.seen().State != "AVAILABLE" {
			return errState
		} else if !r.Enabled && !slices.Contains(vcn.Blocks, r.Block) {
			return invalid("a gateway needs isEnabled, and a subnet addresses of its VCN")
		}
		return nil
	}
	for _, k := range []kind{
		{network, "vcns", "vcns", "AVAILABLE", "TERMINATED", func(_ *exchange, r *resource) error {
			c.serial++
			r.DefaultTable = fmt.Sprint("ocid1.routetable.oc1..r", c.serial)
			return nil
		}},
		{network, "internetGateways", "internet-gateways", "AVAILABLE", "TERMINATED", inVCN},
		{network, "subnets", "subnets", "AVAILABLE", "TERMINATED", inVCN},
	} {
		c.serve(k, "manage "+k.policyType)
		c.deletable(k)
	}
	c.route(network, http.MethodPut+" /routeTables/{id}", "manage route-tables", func(x *exchange) error {
		table, err := parse[struct{ RouteRules []routeRule }](x)
		for _, vcn := range c.live("vcns") {
			if vcn.DefaultTable == x.PathValue("id") && table.RouteRules != nil {
				vcn.routes = table.RouteRules
			}
		}
		x.answer = x.body
		return err
	})
}

// reachesOut says whether a VNIC has a way to the registry and the APIs. A private subnet is taken to have NAT.
func (c *Cloud) reachesOut(port VNIC) bool {
	subnet := c.byID(port.Subnet)
	return subnet.Private || port.Public && slices.ContainsFunc(c.byID(subnet.VCN).routes, func(rule routeRule) bool {
		return rule.Destination == "0.0.0.0/0" && c.byID(rule.NetworkEntityID).live()
	})
}

// AddPrivateSubnet returns the OCID of a subnet such as a module makes.
func (c *Cloud) AddPrivateSubnet(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add("subnets", "subnet", &resource{Compartment: Compartment, DisplayName: name, State: "AVAILABLE", networkFields: networkFields{Private: true}}).ID
}
