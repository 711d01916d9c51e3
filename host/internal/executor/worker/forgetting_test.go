package worker_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// No OpenTofu 1.12 is pinned, so the real tool plans under that version's name, and a script applies.
func TestOnlyOpenTofuFrom112IsToldThatForgettingIsNoFailure(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.job.Program = filepath.Join(t.TempDir(), s.tool())
		testkit.WriteScript(t, s.job.Program, fmt.Sprintf(`case $1 in
plan) '%[1]s' "$@" | sed 's/"tofu":"[0-9.]*"/"tofu":"1.12.1"/'; exit 2 ;;
apply) echo "got $*" >&2; exit 1 ;;
*) exec '%[1]s' "$@" ;;
esac`, testkit.Program(t, s.tool())))
		s.set(`resource "terraform_data" "kept" {}`)
		session, _ := s.planned()
		_, err := s.handOver(session).Apply(t.Context())
		expect.Error(t, err, "got apply")
		expect.Equal(t, "the flag is passed", slices.Contains(strings.Fields(err.Error()), "-suppress-forget-errors"), !s.job.Terraform)
	})
}
