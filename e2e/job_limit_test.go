package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/gcloudtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// usualWorkingTime is how long after the cloud began a job it is interrupted, with the default limit.
const usualWorkingTime = 8*time.Hour + 5*time.Minute

func TestAnApplySavesItsStateUnderTheBuildLimitOfANewAWSAccount(t *testing.T) {
	w := newAWSWorld(t)
	timeLimitScenario(w.world, w.jobCloud(), func(left time.Duration) {
		w.account.CapBuilds(45, 35*time.Minute-left)
	}).says("the cloud gives this job only 45m0s")
}

func TestAnApplySavesItsStateAtCloudRunsLimit(t *testing.T) {
	w := newGcloudWorld(t)
	timeLimitScenario(w.world, w.jobCloud(), func(left time.Duration) {
		w.project.With(func(s *gcloudtest.State) { s.Spent = usualWorkingTime - left })
	})
}

func TestAnApplySavesItsStateAtTheLimitOfAnOracleJob(t *testing.T) {
	w, image := newOracleWorld(t), t.TempDir()
	w.tenancy.ImageEnv = append(w.tenancy.ImageEnv, "PATH="+image+":"+os.Getenv("PATH"))
	// The job's script keeps the limit here, and reads the time at its start.
	const date = `[ "$1" = +%%s ] || exec '%[1]s' "$@"; echo $(($('%[1]s' +%%s) - %.0[2]f))`
	timeLimitScenario(w.world, w.jobCloud(), func(left time.Duration) {
		testkit.WriteScript(t, filepath.Join(image, "date"), fmt.Sprintf(date, testkit.Program(t, "date"), (usualWorkingTime-left).Seconds()))
	})
}
