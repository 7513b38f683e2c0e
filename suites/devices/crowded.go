package devices

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// crowdedTable is a table whose pods want more of the devices on the network than there are.
//
// A pass that overlaps the allocation of a claim may count its device as free, and launch a node too many
// (docs/findings.md). So the pools are shut for just those seconds. Karpenter plans freely before and after them.
func crowdedTable(id, name string, rows ...row) framework.Spec {
	spec := table(id, name, rows...)
	spec.Needs = append(spec.Needs, provider.Injects(fault.NeverReady))
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		trials := setUp(ctx, sim, rows)
		notReady := sim.Inject(ctx, fault.Spec{Type: fault.NeverReady})
		arrive(ctx, sim, trials)
		growing := lo.Filter(trials, func(t *trial, _ int) bool { return len(t.launches) > 0 })
		for _, t := range growing {
			newest := t.Nth(ctx, len(t.before)+len(t.launches), sim.Timeouts.Provision)
			sim.Await(ctx, newest.Registered, sim.Timeouts.Provision)
		}

		By("shutting the pools while the scheduler allocates the devices")
		for _, t := range growing {
			t.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "0"))
		}
		notReady.Lift(ctx)
		for _, t := range growing {
			sim.Eventually(ctx, t.pending).Within(sim.Timeouts.Provision).Should(Equal(t.refused), "the pending pods of the row %q", t.name)
		}

		By("opening them again")
		for _, t := range growing {
			t.Edit(ctx, func(pool *karpv1.NodePool) { delete(pool.Spec.Limits, corev1.ResourceCPU) })
		}
		expectAsStated(ctx, sim, trials...)
	}
	return spec
}
