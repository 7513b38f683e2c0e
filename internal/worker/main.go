// Command worker runs one spec under Ginkgo. Package job describes how the runner calls it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/catalogue"
	"github.com/karpenter-sawhorse/sawhorse/internal/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/job"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	_ "github.com/karpenter-sawhorse/sawhorse/internal/rootlog" // sets the logger before the clock jumps
	"github.com/karpenter-sawhorse/sawhorse/internal/verdict"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func main() {
	if err := work(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(2)
	}
}

func work(args []string) error {
	if len(args) != 1 {
		return errors.New("this program is started by sawhorse run, with the path of a job")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var task job.Job
	if err := json.Unmarshal(text, &task); err != nil {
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
	text, err = json.Marshal(run(specRun{spec, env})[0])
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(task.Dir, job.ResultFile), text, 0o600)
}

func environment(task job.Job) (framework.Environment, error) {
	config, err := clientcmd.BuildConfigFromFlags("", task.Kubeconfig)
	if err != nil {
		return framework.Environment{}, err
	}
	config.QPS = -1
	cloud, err := kwok.Provider(kwok.Options{
		Config: config, ControllerLog: task.ControllerLog, Controller: control.NewClient(task.Control), RealTime: task.RealTime,
	})
	return framework.Environment{
		Config: config, Provider: cloud, Settings: task.Settings,
		Run: task.Run, Seed: task.Seed, Dir: task.Dir, KeepFailed: task.KeepFailed, Disposable: true,
		FollowLog: func(context.Context) (io.ReadCloser, error) { return openAtEnd(task.ControllerLog) },
	}, err
}

func openAtEnd(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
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
