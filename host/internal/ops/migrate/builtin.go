package migrate

import (
	"maps"
	"slices"
	"strings"
)

// BuiltInTypes returns the identifiers that the providers document for the
// resource types of the Infralib modules, and of the modules that those call.
func BuiltInTypes() Types {
	forms := maps.Clone(composed)
	for pattern, types := range patterns {
		for _, typ := range types {
			forms[typ] = func(f *fields) string { return f.format(pattern) }
		}
	}
	return Types{forms: forms}
}

var patterns = map[string][]string{
	"{id}": {
		"aws_customer_gateway", "aws_default_network_acl", "aws_default_security_group", "aws_default_vpc",
		"aws_ec2_transit_gateway_vpc_attachment", "aws_efs_access_point", "aws_efs_backup_policy", "aws_efs_file_system",
		"aws_efs_file_system_policy", "aws_efs_mount_target", "aws_egress_only_internet_gateway", "aws_eip",
		"aws_eks_identity_provider_config", "aws_flow_log", "aws_instance", "aws_internet_gateway", "aws_kms_external_key",
		"aws_kms_key", "aws_kms_replica_external_key", "aws_kms_replica_key", "aws_launch_template", "aws_nat_gateway",
		"aws_network_acl", "aws_route53_record", "aws_route53_resolver_rule_association", "aws_route53_zone", "aws_route_table",
		"aws_s3_bucket_versioning", "aws_security_group", "aws_subnet", "aws_vpc", "aws_vpc_block_public_access_exclusion",
		"aws_vpc_dhcp_options", "aws_vpc_endpoint", "aws_vpn_gateway",

		"google_artifact_registry_repository", "google_certificate_manager_certificate", "google_certificate_manager_certificate_map",
		"google_certificate_manager_certificate_map_entry", "google_certificate_manager_dns_authorization", "google_compute_address",
		"google_compute_firewall", "google_compute_network", "google_compute_router", "google_compute_router_nat",
		"google_compute_subnetwork", "google_container_cluster", "google_container_node_pool", "google_dns_managed_zone",
		"google_dns_policy", "google_dns_record_set", "google_kms_crypto_key", "google_kms_key_ring", "google_project_service",
		"google_service_account",

		"kubernetes_config_map",
	},
	"{name}": {
		"aws_autoscaling_group", "aws_cloudwatch_log_group", "aws_config_configuration_recorder",
		"aws_config_configuration_recorder_status", "aws_config_conformance_pack", "aws_config_delivery_channel",
		"aws_db_subnet_group", "aws_dynamodb_table", "aws_ecr_repository", "aws_eks_cluster", "aws_elasticache_subnet_group",
		"aws_iam_instance_profile", "aws_iam_role", "aws_iam_user", "aws_kms_alias", "aws_placement_group",
		"aws_redshift_subnet_group", "aws_ssm_parameter",
	},
	"{arn}": {
		"aws_acm_certificate", "aws_cloudtrail", "aws_iam_openid_connect_provider", "aws_iam_policy", "aws_secretsmanager_secret",
		"aws_sns_topic", "aws_sns_topic_subscription",
	},
	"{bucket}":                 {"aws_s3_bucket", "aws_s3_bucket_ownership_controls", "aws_s3_bucket_policy", "aws_s3_bucket_public_access_block"},
	"{vpc_id}":                 {"aws_default_route_table", "aws_vpc_dhcp_options_association"},
	"{security_group_rule_id}": {"aws_vpc_security_group_egress_rule", "aws_vpc_security_group_ingress_rule"},

	"{alarm_name}": {"aws_cloudwatch_metric_alarm"},
	"{account_id}:{authorized_aws_region|region}": {"aws_config_aggregate_authorization"},
	"{key_arn}":                      {"aws_ebs_default_kms_key"},
	"default":                        {"aws_ebs_encryption_by_default"},
	"{resource_id},{key}":            {"aws_ec2_tag"},
	"{ecr_repository_prefix}":        {"aws_ecr_pull_through_cache_rule"},
	"{prefix}":                       {"aws_ecr_repository_creation_template"},
	"{source_file_system_id}":        {"aws_efs_replication_configuration"},
	"{cluster_name}:{principal_arn}": {"aws_eks_access_entry"},
	"{cluster_name}#{principal_arn}#{policy_arn}": {"aws_eks_access_policy_association"},
	"{cluster_name}:{addon_name}":                 {"aws_eks_addon"},
	"{cluster_name}:{fargate_profile_name}":       {"aws_eks_fargate_profile"},
	"{cluster_name}:{node_group_name}":            {"aws_eks_node_group"},
	"iam-account-password-policy":                 {"aws_iam_account_password_policy"},
	"{role}:{name}":                               {"aws_iam_role_policy"},
	"{role}/{policy_arn}":                         {"aws_iam_role_policy_attachment"},
	"{key_id}:{grant_id}":                         {"aws_kms_grant"},
	"{subnet_id|gateway_id}/{route_table_id}":     {"aws_route_table_association"},
	"{secret_id}|{version_id}":                    {"aws_secretsmanager_secret_version"},
	"{url}":                                       {"aws_sqs_queue"},
	"{aws_region}":                                {"aws_vpc_block_public_access_options"},

	"{network_acl_id}:{rule_number}:{protocol}:{egress}":                                               {"aws_network_acl_rule"},
	"{route_table_id}_{destination_cidr_block|destination_ipv6_cidr_block|destination_prefix_list_id}": {"aws_route"},

	"{result}":  {"random_password", "random_string", "random_uuid", "random_uuid4", "random_uuid7"},
	"{base64}":  {"random_bytes"},
	"{rfc3339}": {"time_static"},
}

// composed has the identifiers with parts that may be missing.
var composed = map[string]form{
	"aws_security_group_rule":             securityGroupRule,
	"aws_vpc_ipv4_cidr_block_association": cidrAssociation,

	"google_kms_crypto_key_iam_member":  func(f *fields) string { return iamMember(f, "{crypto_key_id}") },
	"google_project_iam_member":         func(f *fields) string { return iamMember(f, "{project}") },
	"google_service_account_iam_member": func(f *fields) string { return iamMember(f, "{service_account_id}") },
	"google_secret_manager_secret_iam_member": func(f *fields) string {
		if strings.Contains(f.or("secret_id", ""), "/") {
			return iamMember(f, "{secret_id}")
		}
		return iamMember(f, "projects/{project}/secrets/{secret_id}")
	},

	"random_id":      func(f *fields) string { return commas(f.optional("prefix"), []string{f.format("{id}")}) },
	"random_integer": func(f *fields) string { return commas([]string{f.format("{result},{min},{max}")}, f.optional("seed")) },
	"time_sleep":     func(f *fields) string { return f.or("create_duration", "") + "," + f.or("destroy_duration", "") },
	"time_offset": func(f *fields) string {
		return f.format("{base_rfc3339},") + spans(f, "offset_", "years", "months", "days", "hours", "minutes", "seconds")
	},
	"time_rotating": func(f *fields) string {
		if span := spans(f, "rotation_", "years", "months", "days", "hours", "minutes"); strings.Trim(span, "0,") != "" {
			return f.format("{rfc3339},") + span
		}
		return f.format("{rfc3339},{rotation_rfc3339}")
	},
}

var notImportable = []string{
	"aws_acm_certificate_validation", "aws_vpn_gateway_attachment", "aws_vpn_gateway_route_propagation",
	"google_project_service_identity", "kubernetes_config_map_v1_data", "null_resource", "random_pet", "random_shuffle",
	"tls_cert_request", "tls_locally_signed_cert", "tls_private_key", "tls_self_signed_cert",
}

func commas(parts ...[]string) string { return strings.Join(slices.Concat(parts...), ",") }

func securityGroupRule(f *fields) string {
	protocol := f.format("{protocol}")
	if protocol == "-1" {
		protocol = "all"
	}
	group := f.optional("source_security_group_id")
	if f.or("self", "") == "true" {
		group = []string{"self"}
	}
	rule := []string{f.format("{security_group_id}_{type}"), protocol, f.format("{from_port}_{to_port}")}
	return strings.Join(slices.Concat(rule, group, f.optional("cidr_blocks"), f.optional("ipv6_cidr_blocks"), f.optional("prefix_list_ids")), "_")
}

func cidrAssociation(f *fields) string {
	pool := f.optional("ipv4_ipam_pool_id")
	if length := f.or("ipv4_netmask_length", "0"); pool != nil && length != "0" {
		pool = append(pool, length)
	}
	return commas([]string{f.format("{id}")}, pool)
}

// iamMember ends in the title of the binding's condition, if it has one.
func iamMember(f *fields, parent string) string {
	id := f.format(parent + " {role} {member}")
	for _, condition := range itemsOf(f.of.attributes.Get("condition")) {
		if title := condition.Get("title"); !title.Absent() {
			id += " " + title.Text
		}
	}
	return id
}

func spans(f *fields, prefix string, units ...string) string {
	var amounts []string
	for _, unit := range units {
		amounts = append(amounts, f.or(prefix+unit, "0"))
	}
	return commas(amounts)
}
