package pipelines

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func TestWhatIsRefusedBeforeAnyUnitRuns(t *testing.T) {
	treeWith := func(auth string) *tree {
		repo := gittest.New(t)
		repo.Write(map[string]string{".gruntwork/a.hcl": envBlock("e", auth)})
		config, err := loadConfig(repo.Dir)
		if err != nil {
			t.Fatal(err)
		}
		return &tree{config: config, units: map[string]*unit{"prod/a": {}, "prod/b": {Dependencies: []string{"other/c"}}}}
	}
	base := treeWith(authBlock("one", ""))
	own := Access{OwnAccount: func(context.Context, string) (string, error) { return "two", nil }}
	for want, c := range map[string]struct {
		head     *tree
		unit     string
		proposed bool
		access   Access
	}{
		"is an apply role on its target branch":              {treeWith(strings.Replace(authBlock("one", ""), "plans", "role/path/Applies", 1)), "prod/a", true, Access{}},
		"unit other/c cannot authenticate":                   {base, "prod/b", false, own},
		"runs only under the plan roles":                     {base, "prod/a", true, own},
		"account_id is one, but the credentials are for two": {base, "prod/a", false, own},
		"there is no OIDC token":                             {base, "prod/a", false, Access{Tokens: Tokens{Getenv: func(string) string { return "" }}}},
	} {
		p := &Project{request: Request{Trigger: Trigger{Proposed: c.proposed}}, head: c.head, bases: []*tree{base}}
		p.applyOnlyRoles = p.findApplyOnlyRoles
		_, err := p.Steps(t.Context(), &Changes{Units: []*Change{{Path: c.unit, tree: c.head}}}, c.access)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
