package framework

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// supervised returns the spec's context. Where the cloud is not ours, that ends as soon as going on is pointless or unsafe.
// Ginkgo keeps the first verdict, so the failure of a body that was cut short does not count.
func (s *Sandbox) supervised(ctx ginkgo.SpecContext) ginkgo.SpecContext {
	if !s.env.Shared && s.env.Abort == nil && slices.Contains(s.Provider.Faults, fault.NodeCondition) {
		return ctx
	}
	running, cut := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cut()
		defer ginkgo.GinkgoRecover()
		for {
			select {
			case <-running.Done():
				return
			case <-time.After(pollEvery):
				s.supervise(context.WithoutCancel(ctx)) // the end of the body must not fail a look that is under way
			}
		}
	}()
	ginkgo.DeferCleanup(func(ctx context.Context) {
		cut()
		<-done
		if ginkgo.CurrentSpecReport().State == types.SpecStatePassed {
			s.supervise(ctx)
		}
	})
	return cutShort{ctx, running}
}

func (s *Sandbox) supervise(ctx context.Context) {
	if s.env.Abort != nil && s.env.Abort.Err() != nil {
		ginkgo.Fail(context.Cause(s.env.Abort).Error())
	}
	s.patching.Lock()
	defer s.patching.Unlock()
	for _, patched := range s.patched {
		if reason := patched.overwritten(); reason != "" {
			ginkgo.Skip(reason)
		}
		rebooted := func(machine history.Machine) bool { return patched.cured(machine).Happened() }
		gomega.Expect(patched.undo(ctx, rebooted)).To(gomega.Succeed())
	}
	s.skipIfNothingFits()
}

// skipIfNothingFits finds the conflicts between requirements on different labels, which only Karpenter can see.
func (s *Sandbox) skipIfNothingFits() {
	theirs := lo.FromPtr(s.Provider.NodePool).Spec.Template.Spec.Requirements
	if !s.env.Shared || len(theirs) == 0 {
		return
	}
	for _, pool := range s.History.NodePools().Current() {
		// A spec that sets minValues may mean to leave too few types.
		onPurpose := slices.ContainsFunc(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.MinValues != nil && len(including(slices.Clone(theirs), r)) > len(theirs)
		})
		if !onPurpose && len(s.History.Events().About(pool.Name).Saying("NoCompatibleInstanceTypes")) > 0 {
			ginkgo.Skip(fmt.Sprintf("no instance type meets both its requirements and those of the provider's NodePool\nKarpenter said so of %s", pool.Name))
		}
	}
}

// cutShort is a spec's context that can end early.
type cutShort struct {
	ginkgo.SpecContext
	running context.Context
}

func (c cutShort) Done() <-chan struct{} { return c.running.Done() }
func (c cutShort) Err() error            { return c.running.Err() }
func (c cutShort) Value(key any) any     { return c.running.Value(key) }
