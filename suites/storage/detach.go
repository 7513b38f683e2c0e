package storage

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// detachPoll is how often Karpenter looks at the attachments of a drained node.
const detachPoll = time.Second

var needsStuckVolume = []provider.Capability{provider.Volumes, provider.Injects(fault.StuckVolume)}

func detachSpecs() []framework.Spec {
	return []framework.Spec{movedVolume, slowDetach, toleratingPod, neverDetached}
}

// database runs one pod of a StatefulSet, and returns once its volume is attached.
func database(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) (*framework.Workload, history.Machine) {
	GinkgoHelper()
	db := sim.StatefulSet(ctx, pool, perReplica(driverClass(ctx, sim), 1))
	node := placement.SoleNode(ctx, sim, db)
	Eventually(ctx, func() []*storagev1.VolumeAttachment { return attachments(sim, node).Current() }).Should(HaveLen(1))
	return db, node
}

func detached(sim *framework.Sandbox, node history.Machine) func() history.Moment {
	return func() history.Moment { return attachments(sim, node).Gone("the volume was detached from " + node.Name) }
}

// ended is when Karpenter first told the cloud to end the instance.
func ended(node history.Machine) func() history.Moment {
	return func() history.Moment {
		if calls := node.Calls(fault.Delete); len(calls) > 0 {
			return history.OfCall(calls[0])
		}
		return node.Became(karpv1.ConditionTypeInstanceTerminating, metav1.ConditionTrue)
	}
}

// expectMoved expects the pod to run again on a new node in the volume's zone, within an ordinary launch's time.
// Kubernetes would take six minutes to force a volume off a node that went too soon.
func expectMoved(ctx context.Context, sim *framework.Sandbox, db *framework.Workload, from history.Machine) {
	GinkgoHelper()
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, from)
	to := db.AwaitReady(ctx)[0]
	Expect(sim.History.Machines()).To(HaveExactElements(from, to))
	placement.ExpectPinned(to, zone, from.Node().Labels[zone])
}

var movedVolume = framework.Spec{
	ID: "storage-06", Variant: "moves",
	Name:  "ends a deleted node's instance after its volume is detached, and the pod soon runs elsewhere in that zone",
	Needs: needsDriver,
	Since: "v1.6.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		db, node := database(ctx, sim, sim.NodePool(ctx))

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		expectMoved(ctx, sim, db, node)
		Expect(ended(node)()).To(ComeAfter(detached(sim, node)()))
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeVolumesDetached, metav1.ConditionTrue))
	},
}

// deleteWithStuckVolume returns once Karpenter says that it waits for the volume.
func deleteWithStuckVolume(ctx context.Context, sim *framework.Sandbox, node history.Machine) *framework.Injection {
	GinkgoHelper()
	By("deleting the NodeClaim while its volume refuses to detach")
	stuck := sim.Inject(ctx, fault.Spec{Type: fault.StuckVolume}, node)
	sim.Delete(ctx, node.Claim())
	Eventually(ctx, node.Claim).Within(sim.Timeouts.Terminate).Should(And(
		HaveCondition(karpv1.ConditionTypeDrained, metav1.ConditionTrue),
		HaveCondition(karpv1.ConditionTypeVolumesDetached, metav1.ConditionUnknown, "AwaitingVolumeDetachment")))
	Eventually(ctx, node.Events).Should(HaveEvent("AwaitingVolumeDetachment", attachments(sim, node).Last().Name))
	return stuck
}

var slowDetach = framework.Spec{
	ID: "storage-06", Variant: "slow-detach",
	Name:  "keeps a drained node's instance for as long as its volume is attached, and says why",
	Needs: needsStuckVolume,
	Since: "v1.6.0", MaxNodes: 1, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		db, node := database(ctx, sim, sim.NodePool(ctx))
		stuck := deleteWithStuckVolume(ctx, sim, node)
		sim.Never(ctx, 2*time.Minute+sim.Timeouts.React, ended(node), node.Gone)

		By("letting the volume go")
		stuck.Lift(ctx)
		sim.AwaitDue(ctx, ended(node), sim.Await(ctx, detached(sim, node), sim.Timeouts.Terminate), 0, detachPoll)
		expectMoved(ctx, sim, db, node)
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeVolumesDetached, metav1.ConditionTrue))
	},
}

var toleratingPod = framework.Spec{
	ID:    "storage-07",
	Name:  "does not wait for the volume of a pod that tolerates the disruption taint, and so is never evicted",
	Needs: needsDriver,
	Since: "v1.6.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.Tolerate(karpv1.DisruptedTaintKey), claimed(ctx, sim, claimOf(driverClass(ctx, sim), "")))
		node := placement.SoleNode(ctx, sim, pod)

		By("deleting the Node")
		asked := sim.Delete(ctx, node.Node())
		end := sim.AwaitDue(ctx, ended(node), asked, 0, timing.MinimumDrain+timing.DrainPoll)
		Expect(attachments(sim, node).Until(end).Current()).To(ConsistOf(Satisfy(history.Staying[*storagev1.VolumeAttachment])))
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeVolumesDetached, metav1.ConditionTrue))
		Expect(node.Events()).NotTo(HaveEvent("AwaitingVolumeDetachment"))
		Expect(pod.Changes().Last()).NotTo(Satisfy(history.Evicted))
	},
}

var neverDetached = framework.Spec{
	ID:    "storage-08",
	Name:  "gives up on a volume that does not detach at the node's deadline, and ends the instance",
	Needs: needsStuckVolume,
	Since: "v1.6.0", MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const nodeGrace = 70 * time.Second
		db, node := database(ctx, sim, sim.NodePool(ctx, nodepool.TerminationGracePeriod(nodeGrace)))
		deleteWithStuckVolume(ctx, sim, node)

		sim.AwaitDue(ctx, ended(node), node.Deleted(), nodeGrace, detachPoll)
		Eventually(ctx, node.Claim).Should(HaveCondition(karpv1.ConditionTypeVolumesDetached, metav1.ConditionFalse, "TerminationGracePeriodElapsed"))
		Expect(node.Became(karpv1.ConditionTypeVolumesDetached, metav1.ConditionFalse)).To(ComeAfter(node.Deadline()))
		expectMoved(ctx, sim, db, node)
	},
}
