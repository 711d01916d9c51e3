package pipelines

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

func FuzzEveryMistakeInTheConfigurationHasItsPlace(f *testing.F) {
	f.Add("repository {\ndeploy_branch_name = \"a\"\nconsolidate_deleted = true\n}\naws {\naccounts \"all\" { path = \"a.yml\" }\n}\n"+
		envBlock("e", authBlock("${aws.accounts.all.a.id}", "session_duration = 900")), "a: {id: 012345678901, vpc_created: true}")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, blocks, accounts string) {
		dir := filepath.Join(root, globalDir)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/a.hcl", []byte(blocks), 0o600), os.WriteFile(dir+"/a.yml", []byte(accounts), 0o600)); err != nil {
			t.Fatal(err)
		}
		var mistakes diag.List
		_, err := loadConfig(root)
		mistakes.Include(diag.Pos{}, err)
		for _, mistake := range mistakes {
			if mistake.File == "" {
				t.Fatal(mistake)
			}
		}
	})
}
