package steps

import (
	"cmp"
	"context"
	"regexp"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
)

var foundNoPool = regexp.MustCompile(`failed computing consolidation.*no nodepools found`)

// Unblock makes the edit of a pool that should set consolidation going, and returns its moment.
//
// Any edit leaves a pool not Ready for some milliseconds. If single-node consolidation looks just then, it gives up
// for five minutes (docs/findings.md). Where Karpenter's log shows that, Unblock notes it and wakes Karpenter again.
func Unblock(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, options ...nodepool.Option) history.Moment {
	GinkgoHelper()
	if sim.Provider.Log == nil {
		return pool.Edit(ctx, options...)
	}
	misses := func() int {
		log, err := sim.Provider.Log(ctx)
		sim.Expect(err).NotTo(HaveOccurred())
		return len(foundNoPool.FindAllStringIndex(log, -1))
	}
	before := misses()
	edited := pool.Edit(ctx, options...)
	sim.Eventually(ctx, func() (bool, error) {
		var live karpv1.NodePool
		err := sim.Client.Get(ctx, client.ObjectKey{Name: pool.Name}, &live)
		ready := live.StatusConditions().Get(status.ConditionReady)
		// Early releases do not say which generation they observed.
		return ready.IsTrue() && cmp.Or(ready.ObservedGeneration, live.Generation) == live.Generation, err
	}).Should(BeTrue(), "whether %s is Ready again after its edit", pool.Name)
	if misses() == before {
		return edited
	}
	sim.Note("consolidation ran while an edit kept %s from being Ready, so the spec changed its weight to prompt another run", pool.Name)
	return pool.Edit(ctx, nodepool.Weight(lo.FromPtr(pool.Get().Spec.Weight)%100+1))
}
