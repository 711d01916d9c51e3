package kubetest

import (
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/kubetest/apiserver"
)

// ContextName is the one context of a Kubeconfig.
const ContextName = apiserver.ContextName

// AcceptReader is Accept for the right to read everything, and no other.
func (c *Cluster) AcceptReader(t testing.TB, prefix string) {
	t.Helper()
	c.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: readers}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: readers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: readers}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: readers}]
`)
	c.AcceptAs(prefix, "readers")
}
