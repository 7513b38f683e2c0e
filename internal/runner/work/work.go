// Package work is what a worker does: it runs the spec of one job under Ginkgo.
package work

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/catalogue"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/job"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/verdict"
)

// Do takes the path of a job. It can be called once in a process.
func Do(args []string) error {
	if len(args) != 1 {
		return errors.New("this program is started by sawhorse run, with the path of a job")
	}
	var task job.Job
	if err := readJSON(args[0], &task); err != nil {
		return err
	}
	spec, found := lo.Find(catalogue.All(task.Nodes), func(spec framework.Spec) bool { return spec.Key() == task.Key })
	if !found {
		return fmt.Errorf("there is no spec %s; run make build to bring the launcher up to date", task.Key)
	}
	env, err := environment(task)
	if err != nil {
		return err
	}
	text, err := json.Marshal(run(specRun{spec, env})[0])
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(task.Dir, artifacts.ResultFile), text, 0o600)
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

type specRun struct {
	spec framework.Spec
	env  framework.Environment
}

// run can be called once in a process. The results are in the order of the runs.
func run(runs ...specRun) []report.Spec {
	gomega.RegisterFailHandler(ginkgo.Fail)
	results := make([]report.Spec, len(runs))
	for i, r := range runs {
		ginkgo.Describe(r.spec.Suite(), func() {
			ginkgo.ReportAfterEach(func(outcome ginkgo.SpecReport) { results[i] = verdict.Of(r.spec, outcome) })
			r.spec.It(r.env)
		})
	}

	suite, reporter := ginkgo.GinkgoConfiguration()
	// These would count cluster time. The runner's watchdog bounds real time.
	suite.Timeout, suite.GracePeriod = time.Duration(math.MaxInt64/4), time.Hour
	reporter.Verbose, reporter.NoColor = true, true
	ginkgo.RunSpecs(ignoreFailure{}, "Sawhorse", suite, reporter)
	return results
}

// ignoreFailure stands in for testing.T. The verdict goes into the result file, not the exit status.
type ignoreFailure struct{}

func (ignoreFailure) Fail() {}
