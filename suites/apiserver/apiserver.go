// Package apiserver checks that what Karpenter does ends the same when the Kubernetes API fails it on the way.
package apiserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	specs := []framework.Spec{takesOver, outlastsWebhook}
	for _, a := range activities {
		for _, d := range disturbances(a) {
			specs = append(specs, meeting(a, d))
		}
	}
	for _, d := range refusals {
		specs = append(specs, meeting(drift, d))
	}
	return slices.Concat(specs, knownSpecs(), choreSpecs())
}

// meeting is the spec in which an activity meets a disturbance.
func meeting(a activity, d disturbance) framework.Spec {
	return framework.Spec{
		ID: a.id, Variant: d.variant, Name: a.phrase + " " + d.phrase,
		Needs: slices.Concat(a.needs, needs(d.faults...)), Since: a.since, MaxNodes: 3, Takes: 4 * time.Minute,
		Settings: provider.Settings{Replicas: d.replicas},
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			s := a.prepare(ctx, sim)
			inject := func() []*framework.Injection {
				By("injecting the fault")
				return lo.Map(slices.Concat(d.faults, d.noise), func(spec fault.Spec, _ int) *framework.Injection { return sim.Inject(ctx, spec) })
			}
			liftAfter := func(began time.Time, lasts time.Duration, injections []*framework.Injection) {
				sim.Eventually(ctx, func() bool { return s.unfinished() == "" || time.Since(began) >= lasts }).Within(lasts + sim.Timeouts.React).Should(BeTrue())
				By("lifting the fault")
				for _, injection := range injections {
					injection.Lift(ctx)
				}
			}
			var injections []*framework.Injection
			if d.midway && s.underWay != nil {
				s.begin()
				sim.Await(ctx, s.underWay, sim.Timeouts.Provision)
				injections = inject()
			} else {
				injections = inject()
				s.begin()
			}

			injections, noise := injections[:len(d.faults)], injections[len(d.faults):]
			due := sim.Timeouts.Provision
			if len(noise) > 0 {
				liftAfter(time.Now(), long, noise)
				if lostEviction(sim) {
					return
				}
				due += longestBackoff
			}
			liftAfter(sim.Await(ctx, injections[0].Onset, due).At, d.lasts, injections)
			s.expectUsualEnd(ctx, sim)
			expectHit(ctx, sim, d.faults[0].Type)
		},
	}
}

func needs(faults ...fault.Spec) []provider.Capability {
	return append(lo.Uniq(lo.Map(faults, func(f fault.Spec, _ int) provider.Capability { return provider.Injects(f.Type) })), provider.LogsRequests)
}

// expectHit expects the history to have a request that a fault of that type hit, and that it did what the type says.
func expectHit(ctx context.Context, sim *framework.Sandbox, t fault.Type) provider.Request {
	GinkgoHelper()
	hits := func() []provider.Request {
		return lo.Filter(sim.History.Requests(), func(r provider.Request, _ int) bool { return r.FaultType == t })
	}
	sim.Eventually(ctx, hits).ShouldNot(BeEmpty(), "the requests that the %s fault hit", t)
	hit := hits()[0]
	what := fmt.Sprintf("whether %s took effect under %s", hit, t)
	switch t {
	case fault.RequestFails, fault.Outage, fault.LeaderCutOff, fault.CrashBeforeWrite:
		Expect(hits()).To(HaveEach(HaveField("Applied", false)), what)
	case fault.LostReply:
		Expect(hits()).To(ContainElement(HaveField("Applied", true)), what)
	}
	if t.Crashes() || t == fault.Outage {
		Expect(lo.LastOrEmpty(sim.History.Writes()).Process).NotTo(Equal(hit.Process), "the process that wrote last")
	}
	return hit
}
