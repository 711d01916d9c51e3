package migrate

import (
	"maps"
	"slices"
	"testing"
)

func identify(t *testing.T, types Types, typ, attributes string) string {
	t.Helper()
	form, failure := types.form(typ)
	if failure != nil {
		return failure.cause
	}
	id, err := form.identify(inventoryOf(t, typ+".n "+attributes).instances[0])
	if err != nil {
		return err.Error()
	}
	return id.text
}

func TestNoBuiltInTypeIsListedTwice(t *testing.T) {
	all := slices.Concat(notImportable, slices.Collect(maps.Keys(composed)), slices.Concat(slices.Collect(maps.Values(patterns))...))
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			t.Errorf("%s is listed twice", all[i])
		}
	}
}

func TestBuiltInIdentifiers(t *testing.T) {
	const rule = `{"security_group_id": "sg-1", "type": "egress", "from_port": 0, "to_port": 0, `
	for _, test := range []struct{ typ, attributes, want string }{
		{"aws_route_table_association", `{"subnet_id": "", "gateway_id": "igw-1", "route_table_id": "rtb-1"}`, "igw-1/rtb-1"},
		{"aws_route", `{"route_table_id": "rtb-1", "destination_cidr_block": null, "destination_ipv6_cidr_block": "::/0"}`, "rtb-1_::/0"},
		{"aws_network_acl_rule", `{"network_acl_id": "acl-1", "rule_number": 100, "protocol": "6", "egress": false}`, "acl-1:100:6:false"},
		{"aws_secretsmanager_secret_version", `{"secret_id": "arn", "version_id": "v"}`, "arn|v"},
		{"aws_security_group_rule", rule + `"protocol": "-1", "cidr_blocks": ["a", "b"], "ipv6_cidr_blocks": [], "self": false}`, "sg-1_egress_all_0_0_a_b"},
		{"aws_security_group_rule", rule + `"protocol": "tcp", "self": true, "source_security_group_id": "sg-1"}`, "sg-1_egress_tcp_0_0_self"},
		{"aws_vpc_ipv4_cidr_block_association", `{"id": "a", "ipv4_ipam_pool_id": null}`, "a"},
		{"aws_vpc_ipv4_cidr_block_association", `{"id": "a", "ipv4_ipam_pool_id": "p", "ipv4_netmask_length": 28}`, "a,p,28"},
		{"google_project_iam_member", `{"project": "p", "role": "r", "member": "m", "condition": [{"title": "by day"}]}`, "p r m by day"},
		{"google_secret_manager_secret_iam_member", `{"project": "p", "secret_id": "s", "role": "r", "member": "m"}`, "projects/p/secrets/s r m"},
		{"random_integer", `{"result": 9007199254740993, "min": 1, "max": 9223372036854775807, "seed": null}`, "9007199254740993,1,9223372036854775807"},
		{"random_id", `{"id": "p-9h", "prefix": "web-"}`, "web-,p-9h"},
		{"time_sleep", `{"create_duration": "30s", "destroy_duration": null}`, "30s,"},
		{"time_offset", `{"base_rfc3339": "T", "offset_days": 7}`, "T,0,0,7,0,0,0"},
		{"time_rotating", `{"rfc3339": "T", "rotation_rfc3339": "U", "rotation_days": 30}`, "T,0,0,30,0,0"},
		{"time_rotating", `{"rfc3339": "T", "rotation_rfc3339": "U"}`, "T,U"},
		{"aws_vpc", `{"id": null}`, "the state has no value for its {id}"},
		{"aws_vpc", `{"id": ""}`, "it comes out empty"},
		{"tls_private_key", `{}`, "tls_private_key cannot be imported, since its provider does not support that"},
		{"acme_thing", `{}`, "terrace does not know how to import the type acme_thing"},
	} {
		equal(t, identify(t, BuiltInTypes(), test.typ, test.attributes), test.want)
	}
}

func TestTypesFileReplacesTheTableUnlessItKeepsIt(t *testing.T) {
	const file = `typeIdentifications:
  - {identification: "{a}:{b}", types: [plain, null_resource]}
  - {identification: "{b}", types: [joined], listSeparator: ","}
`
	const attributes = `{"id": "i", "a": "{b}", "b": ["x", 12345678901234567890]}`
	types := load(t, ReadTypes, file)
	equal(t, identify(t, types, "plain", attributes), "{b}:x/12345678901234567890")
	equal(t, identify(t, types, "null_resource", `{"a": 1, "b": ""}`), "1:")
	equal(t, identify(t, types, "joined", attributes), "x,12345678901234567890")
	says(t, identify(t, types, "joined", `{"b": [{}]}`), `"b" is not text`)
	says(t, identify(t, types, "aws_vpc", attributes), "does not list the type aws_vpc")
	equal(t, identify(t, load(t, ReadTypes, file+"keepBuiltIn: true"), "aws_vpc", attributes), "i")
}
