package config

import (
	"slices"

	"github.com/terrace-iac/terrace/host/internal/diag"
	"github.com/terrace-iac/terrace/host/internal/value"
)

// unbuilt lists the keys, and the items of lists, that parse but that nothing
// acts on. They are refused so that nobody relies on one.
var unbuilt = []string{
	"agent_version",
	"base_image_source",
	"base_image_version",
	"destinations",
	"schedule",
	"use_oci_proxy",
	"sources.use_oci_digests",
	"sources.verify_signature",
	"steps.base_image_source",
	"steps.base_image_version",
	"steps.vpc.attach",
	"steps.vpc.id",
	"steps.vpc.security_group_ids",
	"steps.vpc.subnet_ids",
	"notifications.message_types: modules",
	"notifications.message_types: schedule",
	"notifications.message_types: sources",
}

func (p *parser) refuseUnbuilt(feature string, pos diag.Pos) {
	if slices.Contains(unbuilt, feature) {
		p.mistakes.Add(pos, feature+" is not available in this version", "remove it")
	}
}

// isBlank reports a value that asks for nothing.
func isBlank(v *value.Value) bool {
	if v.Scalar() {
		on, valid := boolean(v)
		return v.Text == "" || valid && !on
	}
	return len(v.Items) == 0 && !slices.ContainsFunc(v.Entries, func(e value.Entry) bool { return !isBlank(e.Value) })
}
