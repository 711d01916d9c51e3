package oracletest

import (
	"regexp"
	"slices"
	"strings"
)

// statement is as much of the policy language as terrace writes.
var statement = regexp.MustCompile(`^Allow ((?:service|group|dynamic-group)(?: id)? \S+) to (inspect|read|use|manage) (\S+) in (tenancy|compartment id \S+)` +
	`(?: where (?:all \{)?target\.(?:bucket\.name|key\.id) = '([^']*)'(?:, target\.object\.name != '([^']*)\*'\})?)?$`)

var (
	verbs    = []string{"inspect", "read", "use", "manage"}
	families = map[string][]string{
		"object-family":            {"buckets", "objects"},
		"secret-family":            {"secrets", "secret-versions", "secret-bundles"},
		"compute-container-family": {"compute-container-instances", "compute-containers"},
		"virtual-network-family":   {"vcns", "subnets", "internet-gateways", "route-tables", "vnics"},
		"devops-family":            {"devops-project", "devops-build-run"},
	}
	// inRoot are the types that a policy about the compartment does not reach.
	inRoot = []string{"tenancies", "users", "groups", "dynamic-groups", "policies"}
)

// allows takes rights as "VERB TYPE, VERB TYPE". target is the key, bucket or BUCKET/OBJECT that a condition may name.
func (c *Cloud) allows(caller principal, rights, target string) bool {
	return caller.id == Admin || rights == "" || !slices.ContainsFunc(strings.Split(rights, ", "), func(right string) bool {
		return !c.granted(c.subjects(caller), right, target)
	})
}

func (c *Cloud) subjects(caller principal) (subjects []string) {
	if caller.id == Machine {
		return []string{"dynamic-group id " + MachineGroup}
	}
	for _, joined := range c.live("userGroupMemberships") {
		if joined.User == caller.id {
			subjects = append(subjects, "group id "+joined.Group, "group "+c.byID(joined.Group).Name)
		}
	}
	for _, group := range c.live("dynamicGroups") {
		if group.Rule == "ALL {resource.type = '"+caller.resourceType+"', resource.compartment.id = '"+Compartment+"'}" {
			subjects = append(subjects, "dynamic-group "+group.Name)
		}
	}
	return subjects
}

func (c *Cloud) granted(subjects []string, right, target string) bool {
	verb, kind, _ := strings.Cut(right, " ")
	target, object, _ := strings.Cut(target, "/")
	for _, policy := range c.live("policies") {
		for _, text := range policy.Statements {
			said := statement.FindStringSubmatch(text)
			if slices.Contains(subjects, said[1]) && slices.Index(verbs, said[2]) >= slices.Index(verbs, verb) &&
				(said[3] == kind || said[3] == "all-resources" || slices.Contains(families[said[3]], kind)) &&
				(said[4] == "tenancy" || said[4] == "compartment id "+Compartment && !slices.Contains(inRoot, kind)) &&
				(said[5] == "" || said[5] == target) && (said[6] == "" || object != "" && !strings.HasPrefix(object, said[6])) {
				return true
			}
		}
	}
	return false
}

// storageMay is about Object Storage itself, which uses keys and runs lifecycle rules.
func (c *Cloud) storageMay(right, target string) bool {
	return c.granted([]string{"service objectstorage-" + Region}, right, target)
}
