package metrics

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
)

// podsPerNode is more than one, so that counting nodes cannot pass for counting pods.
const podsPerNode = 3

const legacyRepairVariant = "unhealthy-legacy"

// removal is one way in which a NodeClaim comes to go.
type removal struct {
	// Spec has the variant and what the scenario needs.
	framework.Spec
	// phrase completes "a node that".
	phrase string
	// drainedAs and disruptedAs are the reasons under which its pods and its NodeClaim are counted, if they are.
	drainedAs, disruptedAs string
	// cause brings about the removal of one NodeClaim, and returns it.
	cause func(ctx context.Context, sim *framework.Sandbox) history.Machine
}

func removalSpecs() []framework.Spec {
	var specs []framework.Spec
	for _, r := range removals() {
		if r.drainedAs != "" {
			specs = append(specs, podsCounted(r))
		}
		if r.disruptedAs != "" {
			specs = append(specs, claimCounted(r))
		}
	}
	return append(specs, repairmode.Both(conditionCounted)...)
}

// expectCounted brings about a removal, and expects a metric to rise in that way under those labels, and under no others.
func expectCounted(ctx context.Context, sim *framework.Sandbox, r removal, name string, matching labels, amount OmegaMatcher) history.Machine {
	GinkgoHelper()
	counted, all := rise(ctx, sim, name, matching), rise(ctx, sim, name, nil)
	node := r.cause(ctx, sim)
	sim.AwaitGone(ctx, r.Takes+sim.Timeouts.Provision+sim.Timeouts.Terminate, node)
	Eventually(ctx, counted).Should(amount, "the rise of %s under %v", name, matching)
	Expect(all()).To(Equal(counted()), "the rise of %s under any labels", name)
	return node
}

func podsCounted(r removal) framework.Spec {
	spec := r.Spec
	const renamed = "v1.7.0" // from pods_pods_drained_total
	spec.ID, spec.Since = "metrics-01", slices.MaxFunc([]string{r.Since, renamed}, semver.Compare)
	times, amount := "once", BeEquivalentTo(podsPerNode)
	// Legacy repair's deadline has passed from the start, so each look at the node deletes and counts the pods still there.
	if r.Variant == legacyRepairVariant {
		times, amount = "at least once", BeNumerically(">=", podsPerNode)
		spec.Since = "v1.15.0" // earlier releases count only evictions
	}
	spec.Name = fmt.Sprintf("counts each pod drained from a node that %s %s, as %s", r.phrase, times, r.drainedAs)
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		expectCounted(ctx, sim, r, "pods_drained_total", labels{"reason": r.drainedAs}, amount)
	}
	return spec
}

func claimCounted(r removal) framework.Spec {
	const name = "nodeclaims_disrupted_total"
	spec := r.Spec
	spec.ID = "metrics-06"
	spec.Name = fmt.Sprintf("counts a node that %s once, as %s", r.phrase, r.disruptedAs)
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		claim := expectCounted(ctx, sim, r, name, labels{"reason": r.disruptedAs}, BeEquivalentTo(1)).Claim()
		Expect(sim.Metric(ctx, name, labels{
			"reason": r.disruptedAs, "nodepool": claim.Labels[karpv1.NodePoolLabelKey], "capacity_type": claim.Labels[karpv1.CapacityTypeLabelKey],
		})).NotTo(BeEmpty(), "series with the NodeClaim's pool and capacity type")
	}
	return spec
}

func conditionCounted(repairmode.Mode) framework.Spec {
	const condition, status = corev1.NodeDiskPressure, corev1.ConditionTrue
	return framework.Spec{
		ID:       "metrics-07",
		Name:     "counts a repair under the snake-case name of its condition",
		Needs:    []provider.Capability{provider.Repairs(condition, status), provider.Injects(fault.DiskPressure)},
		MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			repair := removal{cause: func(ctx context.Context, sim *framework.Sandbox) history.Machine {
				node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
				sim.Sicken(ctx, condition, status, node)
				return node
			}}
			repair.Takes = sim.Provider.RepairPolicy(condition, status).Toleration
			expectCounted(ctx, sim, repair, "nodeclaims_unhealthy_disrupted_total", labels{"condition": "disk_pressure", "nodepool": pool.Name}, BeEquivalentTo(1))
		},
	}
}
