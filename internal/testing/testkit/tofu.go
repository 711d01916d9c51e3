package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ShortRun is for the environment of Go programs. Idle threads and collections
// are a quarter of what a short run of OpenTofu and its providers costs.
var ShortRun = []string{"GOGC=400", "GOMAXPROCS=1"}

// ProviderMirror returns a filesystem mirror with hashicorp/null 3.2.4 and
// 3.3.0, under the registry hosts of both OpenTofu and Terraform, and with
// hashicorp/aws 6.46.0 under OpenTofu's.
func ProviderMirror(t testing.TB) string {
	t.Helper()
	Slow(t)
	mirror := filepath.Join(Root(t), ".tools", "providers")
	if _, err := os.Stat(mirror); err != nil {
		missing(t, "the provider mirror")
	}
	return mirror
}

// TofuEnv returns a whole environment in which tofu and terraform are first on
// the PATH and take providers only from ProviderMirror. It has a new HOME and
// none of the user's credentials or git settings.
func TofuEnv(t testing.TB) []string {
	t.Helper()
	search := []string{filepath.Dir(Program(t, "tofu")), filepath.Dir(Program(t, "terraform")), os.Getenv("PATH")}
	home := t.TempDir()
	cliConfig, gitConfig := filepath.Join(home, "cli.tfrc"), filepath.Join(home, ".gitconfig")
	for name, content := range map[string]string{
		cliConfig: string(mirrorConfig(ProviderMirror(t))),
		gitConfig: "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return []string{
		"PATH=" + strings.Join(search, string(os.PathListSeparator)),
		"HOME=" + home,
		"TMPDIR=" + os.TempDir(),
		"TF_CLI_CONFIG_FILE=" + cliConfig,
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		// Google's libraries have no switch, so they get a closed loopback port.
		"GCE_METADATA_HOST=127.0.0.1:1",
		"GIT_CONFIG_GLOBAL=" + gitConfig,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
	}
}
