package runner

import (
	"fmt"
	"math"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/verdict"
)

// Suite runs specs under Ginkgo, one each time that it is asked. A process can have only one.
type Suite struct {
	next    chan framework.Environment
	results chan report.Spec
}

// StartSuite takes the specs in the order in which they will run. Grace is how long one may take to end once it is
// interrupted. With verbose, their steps are printed as they go.
func StartSuite(specs []framework.Spec, grace time.Duration, verbose bool) *Suite {
	s := &Suite{next: make(chan framework.Environment, 1), results: make(chan report.Spec)}
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.Describe("Sawhorse", func() { // within one container Ginkgo does not shuffle, but sorts by text
		for i, spec := range specs {
			ginkgo.Describe(fmt.Sprintf("%0*d", len(fmt.Sprint(len(specs))), i+1), func() { s.add(spec) })
		}
	})
	suite, reporter := ginkgo.GinkgoConfiguration()
	suite.Timeout, suite.GracePeriod = time.Duration(math.MaxInt64/4), grace // Ginkgo would count the cluster's time
	suite.RandomizeAllSpecs = false
	reporter.Verbose, reporter.NoColor = reporter.Verbose || verbose, true
	go func() {
		defer close(s.results)
		ginkgo.RunSpecs(ignoreFailure{}, "Sawhorse", suite, reporter)
	}()
	return s
}

func (s *Suite) add(spec framework.Spec) {
	var env framework.Environment
	var asked bool
	ginkgo.ReportBeforeEach(func(ginkgo.SpecReport) { env, asked = <-s.next })
	ginkgo.It(spec.Key()+" "+spec.Name, ginkgo.Label(spec.AllLabels()...), func(ctx ginkgo.SpecContext) {
		if !asked {
			ginkgo.Skip("the run has ended")
		}
		spec.Run(ctx, env)
	})
	ginkgo.ReportAfterEach(func(outcome ginkgo.SpecReport) { s.results <- verdict.Of(spec, outcome) })
}

// Next runs the next spec.
func (s *Suite) Next(env framework.Environment) report.Spec {
	s.next <- env
	result, ran := <-s.results
	if !ran {
		return report.Spec{State: report.Failed, Reason: "Ginkgo ended before the spec did", LeftOver: true}
	}
	return result
}

// Close skips the specs that are left, and waits for Ginkgo to end.
func (s *Suite) Close() {
	close(s.next)
	lo.ChannelToSlice(s.results)
}

// ignoreFailure takes the place of a testing.T. The verdicts are in the results.
type ignoreFailure struct{}

func (ignoreFailure) Fail() {}
