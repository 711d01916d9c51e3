package oracle

import (
	"context"
	"errors"
	"fmt"

	"github.com/oracle/oci-go-sdk/v65/containerinstances"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

type vnic = containerinstances.CreateContainerVnicDetails

// ensureNetwork makes the subnet last, and leaves all else alone once that exists.
func (e *environment) ensureNetwork(ctx context.Context, setup sdk.Setup) error {
	found, err := e.subnets("").find(ctx, e.subnet())
	if err != nil {
		return err
	}
	if found != nil && !found.changing() {
		return nil
	}
	vcn, err := e.vcns().ensure(ctx, e.vcn(), setup)
	if err != nil {
		return err
	}
	if vcn == nil {
		setup.Tell(sdk.Operation{Verb: sdk.VerbCreate, Kind: "internet gateway", Name: e.gateway()})
		setup.Tell(sdk.Operation{Verb: sdk.VerbCreate, Kind: "subnet", Name: e.subnet()})
		return nil
	}
	gateway, err := e.gateways(vcn.ID).ensure(ctx, e.gateway(), setup)
	if err == nil && !setup.DryRun {
		err = e.setRoutes(ctx, vcn, core.RouteRule{Destination: new("0.0.0.0/0"), DestinationType: core.RouteRuleDestinationTypeCidrBlock, NetworkEntityId: &gateway.ID})
	}
	if err == nil {
		_, err = e.subnets(vcn.ID).ensure(ctx, e.subnet(), setup)
	}
	return err
}

func (e *environment) setRoutes(ctx context.Context, vcn *resource, routes ...core.RouteRule) error {
	// The SDK leaves a nil list out, which would change nothing.
	details := core.UpdateRouteTableDetails{RouteRules: append([]core.RouteRule{}, routes...)}
	return whenFree(ctx, e.api.Network.UpdateRouteTable, core.UpdateRouteTableRequest{RtId: &vcn.RouteTable, UpdateRouteTableDetails: details})
}

// place returns a job's way into its network, and the availability domains in which it can run.
func (e *environment) place(ctx context.Context, network *sdk.Network) (port vnic, domains []string, err error) {
	own, err := e.subnets("").find(ctx, e.subnet())
	if err != nil {
		return port, nil, err
	}
	if own == nil || own.isBeingDeleted() {
		return port, nil, fmt.Errorf("the jobs' subnet %s: %w", e.subnet(), sdk.ErrNotFound)
	}
	id, what := own.ID, "the jobs' subnet"
	if network != nil && len(network.Subnets) > 0 {
		id, what, port.NsgIds = oci.Escape(network.Subnets[0]), "the first of vpc.subnet_ids", network.SecurityGroups
	}
	subnet, err := oci.Call(ctx, e.api.Network.GetSubnet, core.GetSubnetRequest{SubnetId: &id})
	if err != nil {
		return port, nil, fmt.Errorf("%s: %w", what, err)
	}
	// A public subnet's gateway carries nothing from an instance without a public address.
	port.SubnetId, port.IsPublicIpAssigned = subnet.Id, new(!optional.Value(subnet.ProhibitPublicIpOnVnic))
	if domain := optional.Value(subnet.AvailabilityDomain); domain != "" {
		return port, []string{domain}, nil
	}
	listed, err := oci.Call(ctx, e.api.Identity.ListAvailabilityDomains, identity.ListAvailabilityDomainsRequest{CompartmentId: &e.compartment})
	for _, domain := range listed.Items {
		domains = append(domains, optional.Value(domain.Name))
	}
	if err == nil && len(domains) == 0 {
		err = errors.New("the region lists no availability domain")
	}
	return port, domains, err
}

// removeNetwork spares a VCN of that name that neither terrace nor the Infralib agent made.
func (e *environment) removeNetwork(ctx context.Context, setup sdk.Setup) error {
	vcn, err := e.vcns().find(ctx, e.vcn())
	if err != nil {
		return err
	}
	if vcn == nil || vcn.Tags[creatorTag] != creator {
		return nil
	}
	subnets, gateways := e.subnets(vcn.ID), e.gateways(vcn.ID)
	all, err := subnets.list(ctx)
	if err != nil {
		return err
	}
	shared := false
	for _, subnet := range all {
		if subnet.Name != e.subnet() {
			shared = true
		} else if err := subnets.remove(ctx, subnet, setup); err != nil {
			return err
		}
	}
	if shared {
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "VCN", Name: e.vcn(), Note: "it has other subnets"})
		return nil
	}
	gateway, err := gateways.find(ctx, e.gateway())
	if err == nil && gateway != nil && !setup.DryRun {
		err = e.setRoutes(ctx, vcn)
	}
	if err == nil && gateway != nil {
		err = gateways.remove(ctx, *gateway, setup)
	}
	if err != nil {
		return err
	}
	return e.vcns().remove(ctx, *vcn, setup)
}
