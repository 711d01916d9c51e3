package config

import (
	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// Image is base_image_source and base_image_version.
type Image struct{ Source, Version Text }

// VPC is the network that a job joins.
type VPC struct {
	Pos    diag.Pos
	Attach bool
	ID     Text
	// Subnets and SecurityGroups are lists written as text, such as ["a", "b"].
	Subnets, SecurityGroups Text
}

// Agent is the jobs in which terrace itself runs in the cloud.
type Agent struct {
	Version Text
	Cron    Text
	VPC     VPC
}

func (o *object) readImage(place tags.Place) Image {
	return Image{Source: o.text("base_image_source", place), Version: o.text("base_image_version", place)}
}

// readVPC takes attached as the default of attach.
func (o *object) readVPC(key string, place tags.Place, attached bool) VPC {
	vpc := VPC{Pos: o.keyPos(key), Attach: attached}
	o.child(key, func(o *object) {
		vpc.Attach = o.flag("attach", attached)
		vpc.ID = o.text("id", place)
		vpc.Subnets, vpc.SecurityGroups = o.text("subnet_ids", place), o.text("security_group_ids", place)
	})
	return vpc
}

func (o *object) readAgent() {
	agent := &o.config.Agent
	agent.Version = o.text("agent_version", tags.OutsideSteps)
	o.child("schedule", func(o *object) { agent.Cron = o.text("update_cron", tags.OutsideSteps) })
	agent.VPC = o.readVPC("agent_vpc", tags.OutsideSteps, o.has("agent_vpc"))
}
