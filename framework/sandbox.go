package framework

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/internal/classify"
	"github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/recorder"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// The labels on all that a sandbox makes. SandboxLabel is also the key of the taint on its nodes.
const (
	SandboxLabel = "sawhorse.test/sandbox"
	RunLabel     = "sawhorse.test/run"
	SpecLabel    = "sawhorse.test/spec"
)

// Sandbox is a spec's own corner of the cluster: a namespace, and NodePools whose nodes take only its pods.
// It remembers what it makes and removes that afterwards. Its methods fail the spec when they cannot do their job.
type Sandbox struct {
	// Name is random, and is also that of its namespace.
	Name     string
	Provider provider.Provider
	Timeouts provider.Timeouts
	// History grows while the spec runs.
	History *history.History
	// Client is for reading. Write through the sandbox, so that clean-up and the history know of it.
	Client client.Client

	spec     Spec
	env      Environment
	random   *rand.Rand
	recorder *recorder.Recorder
	log      io.ReadCloser
	result   report.Spec

	made           []client.Object
	named          map[string]int
	nodeClass      *unstructured.Unstructured
	settings       provider.Settings
	controllerDown bool
	callLogError   error
	bug            bugCheck
	patches        patches
}

// NewName returns a name that is unique in the cluster, and begins with the sandbox's.
func (s *Sandbox) NewName(role string) string { return s.Name + "-" + s.numbered(role) }

func (s *Sandbox) numbered(role string) string {
	s.named[role]++
	return fmt.Sprintf("%s%d", role, s.named[role])
}

// Await waits for something to happen, and returns when it did.
func (s *Sandbox) Await(ctx context.Context, moment func() history.Moment, within time.Duration) history.Moment {
	ginkgo.GinkgoHelper()
	gomega.Eventually(ctx, moment).Within(within).Should(match.Happen())
	return moment()
}

// AwaitDue waits for something that is due a delay after a start, and expects it no sooner, and at most a margin later.
// The margin is for Karpenter's own polling; Timeouts.React is added to it.
func (s *Sandbox) AwaitDue(ctx context.Context, moment func() history.Moment, start history.Moment, delay, margin time.Duration) history.Moment {
	ginkgo.GinkgoHelper()
	gomega.Expect(start).To(match.Happen())
	margin += s.Timeouts.React
	gomega.Eventually(ctx, moment).Within(max(time.Until(start.At.Add(delay+margin)), 0)+pollEvery).Should(match.Happen(),
		"It was due %s after %s.", delay, start)
	gomega.Expect(moment()).To(match.BeDue(start, delay, margin))
	return moment()
}

// AwaitGone waits until the NodeClaims and Nodes of the machines are gone, and then expects their instances to be.
func (s *Sandbox) AwaitGone(ctx context.Context, within time.Duration, machines ...history.Machine) {
	ginkgo.GinkgoHelper()
	deadline := time.Now().Add(within)
	for _, machine := range machines {
		s.Await(ctx, machine.Gone, max(time.Until(deadline), 0))
		if providerID := machine.Claim().Status.ProviderID; providerID != "" {
			node := lo.CoalesceOrEmpty(machine.Node(), &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}})
			gomega.Expect(s.classify(ctx, node).HasInstance).To(gomega.BeFalse(), "the instance of %s outlived its NodeClaim", machine)
		}
	}
}

// Never waits that long, and fails as soon as one of the things has happened. Since moments come from the history,
// it covers the whole spec so far.
func (s *Sandbox) Never(ctx context.Context, during time.Duration, moments ...func() history.Moment) {
	ginkgo.GinkgoHelper()
	first := func() history.Moment {
		all := lo.Map(moments, func(moment func() history.Moment, _ int) history.Moment { return moment() })
		return lo.FindOrElse(all, all[0], history.Moment.Happened)
	}
	gomega.Consistently(ctx, first).Within(during).ShouldNot(match.Happen())
	gomega.Expect(first()).NotTo(match.Happen()) // the last poll came before the end
}

// Note adds a measurement or a warning to the spec's result.
func (s *Sandbox) Note(format string, values ...any) {
	s.result.Notes = lo.Union(s.result.Notes, []string{fmt.Sprintf(format, values...)})
}

func (s *Sandbox) classify(ctx context.Context, node *corev1.Node) classify.Verdict {
	verdict := classify.Node(ctx, s.Provider.Instances, node)
	if verdict.Warning != nil {
		s.Note("warning: %v", verdict.Warning)
	}
	return verdict
}

// uses fails a spec that would not skip on a provider that lacks what it needs.
func (s *Sandbox) uses(capability provider.Capability) {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.spec.Needs).To(gomega.ContainElement(capability), "the spec must list what it uses in Needs")
}

// act does something, and returns its moment.
func act(what string, do func()) history.Moment {
	ginkgo.GinkgoHelper()
	before := time.Now()
	do()
	return history.Moment{What: what, Earliest: before.Truncate(time.Second), At: time.Now()}
}
