package render

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

func FuzzInputsBecomeValidHCL(f *testing.F) {
	f.Add("a: '{{ .output-custom.v }}'\nb: |\n  [{{ .output-custom.v[0] }}] # c\n'{{ .step.name }}': {c: [~, 1.10, module.x.y]}\nd: '{{ .toptin.web.b | \"e\" }}'", "a,\"${b")
	f.Fuzz(func(t *testing.T, inputs, parameter string) {
		const more = "- {name: app, type: terraform, modules: [{name: web, source: aws/web}]}\n"
		facts := Facts{
			Parameter: func(string) (sdk.Parameter, error) { return sdk.Parameter{Value: parameter, Indexable: true}, nil },
			Outputs:   func(string) (plan.Outputs, error) { return nil, nil },
		}
		result, err := Step(lastStep(t, more, files{"modules/aws/web/agent_input.yaml": inputs}), facts)
		if err != nil {
			return
		}
		main, problems := hclsyntax.ParseConfig(result.Files["main.tf"].Content, "main.tf", hcl.InitialPos)
		if body := main.Body.(*hclsyntax.Body); problems.HasErrors() || len(body.Blocks) != 1 || len(body.Attributes)+len(body.Blocks[0].Body.Blocks) > 0 {
			t.Fatalf("this is not one module block: %v\n%s", problems, main.Bytes)
		}
	})
}
