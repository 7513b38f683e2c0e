package alpha

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// bufferSizeSpecs are about how much room a buffer asks for, and of what kind.
func bufferSizeSpecs() []framework.Spec {
	deploy, statefulSet := (*framework.Sandbox).Deploy, (*framework.Sandbox).StatefulSet
	specs := []framework.Spec{
		editedTemplate,
		following("count", "its count", deploy, 2, 2, replicas(2)),
		following("percentage", "its percentage, rounded up,", statefulSet, 1, 2, percentage(30)),
		following("both", "the larger of its count and its percentage", deploy, 2, 3, replicas(2), percentage(55)),
		poolLimit,
		ownLimit,
		withVolumes,
		emptied,
	}
	for _, via := range references {
		specs = append(specs, lateReference(via), selective(via), solitary(via))
	}
	return specs
}

var editedTemplate = framework.Spec{
	ID:       "alpha-01",
	Name:     "launches spare nodes for a buffer of a PodTemplate, and follows an edit of that",
	MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		template := viaTemplate.create(ctx, sim, pool, half)
		spare := newBuffer(ctx, sim, template, replicas(2))
		spare.awaitFit(ctx, 2, pool, 1)
		atGeneration := func(generation int64) OmegaMatcher {
			return And(HaveField("Status.PodTemplateGeneration", HaveValue(Equal(generation))), HaveField("Status.PodTemplateRef.Name", template.GetName()))
		}
		Expect(spare.get(ctx)).To(atGeneration(template.GetGeneration()))

		By("making the pods bigger")
		edited := framework.Edit(ctx, sim, &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: sim.Name, Name: template.GetName()}},
			func(template *corev1.PodTemplate) {
				template.Template.Spec.Containers = workload.New("", whole).Pod.Spec.Containers
			})
		sim.AwaitDue(ctx, steps.Created(pool, 2), edited, 0, timing.BatchIdle)
		spare.awaitFit(ctx, 2, pool, 2)
		Expect(spare.get(ctx)).To(atGeneration(template.GetGeneration() + 1))
		Expect(sim.History.Pods()).To(BeEmpty())
	},
}

type deployer = func(*framework.Sandbox, context.Context, *framework.Pool, ...workload.Option) *framework.Workload

// following expects a buffer of forOne pods beside a workload of one, and of forFour beside a workload of four.
func following(variant, phrase string, deploy deployer, forOne, forFour int32, options ...bufferOption) framework.Spec {
	nodesFor := func(halves int32) int { return int(halves+1) / 2 }
	return framework.Spec{
		ID: "alpha-02", Variant: variant,
		Name:     "keeps room for " + phrase + " beside a workload that scales",
		MaxNodes: nodesFor(4 + forFour), Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			web := deploy(sim, ctx, pool, half)
			web.AwaitReady(ctx)
			spare := newBuffer(ctx, sim, web.Object, options...)
			spare.awaitFit(ctx, forOne, pool, nodesFor(1+forOne))

			By("scaling the workload")
			web.Scale(ctx, 4)
			spare.awaitFit(ctx, forFour, pool, nodesFor(4+forFour))
			web.AwaitReady(ctx)
		},
	}
}

func lateReference(via reference) framework.Spec {
	return framework.Spec{
		ID: "alpha-03", Variant: via.variant,
		Name:  "says that a buffer's " + via.kind + " is missing, and provisions once that exists",
		Since: "v1.15.0", MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			shape := via.draft(sim.PodTemplate("spare", pool, whole))
			spare := newBuffer(ctx, sim, shape, replicas(1))
			Eventually(ctx, spare.get).Should(And(
				HaveCondition(resolved, metav1.ConditionFalse, via.missing),
				HaveCondition(provisioned, metav1.ConditionFalse, "NotReadyForProvisioning"),
			))
			sim.Never(ctx, timing.BatchMax, steps.Created(pool, 1))

			By("creating the " + via.kind)
			sim.AwaitDue(ctx, steps.Created(pool, 1), sim.Create(ctx, shape), 0, timing.BatchIdle)
			spare.awaitFit(ctx, 1, pool, 1)
		},
	}
}

var poolLimit = framework.Spec{
	ID: "alpha-07", Variant: "pool",
	Name:     "keeps a buffer within the pool's limit, and fills it at its next check when that is raised",
	MaxNodes: 3, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Limit(corev1.ResourceCPU, "4"))
		spare, _ := spareNodes(ctx, sim, pool, 2)

		By("asking for more than the limit allows")
		checked := spare.edit(ctx, replicas(3))
		Eventually(ctx, spare.get).Should(And(HaveCondition(provisioned, metav1.ConditionFalse, "RequiresNewCapacity"), saying("1 failed")))
		sim.Never(ctx, timing.BatchMax, steps.Created(pool, 3))

		By("raising the limit, which prompts no check")
		pool.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "6"))
		sim.AwaitDue(ctx, steps.Created(pool, 3), checked, bufferRecheck, 2*timing.BatchIdle)
		spare.awaitFit(ctx, 3, pool, 3)
	},
}

var ownLimit = framework.Spec{
	ID: "alpha-07", Variant: "buffer",
	Name:     "keeps a buffer within its own limit, rounded down, and grows it up to its count as that is raised",
	MaxNodes: 3, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		spare := newBuffer(ctx, sim, viaTemplate.create(ctx, sim, pool, whole), replicas(3), cpuLimit("2399m"))
		spare.awaitFit(ctx, 1, pool, 1)

		By("raising the limit to exactly two pods")
		spare.edit(ctx, cpuLimit("2400m"))
		spare.awaitFit(ctx, 2, pool, 2)

		By("raising it beyond the count")
		spare.edit(ctx, cpuLimit("100"))
		spare.awaitFit(ctx, 3, pool, 3)
	},
}

func selective(via reference) framework.Spec {
	return framework.Spec{
		ID: "alpha-09", Variant: "selector-" + via.variant,
		Name:     "gives the spare node the label that the pods of a " + via.kind + " select",
		MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			sizes := sim.Provider.Sizes
			pool := sim.NodePool(ctx, nodepool.Sizes(sizes.Small, sizes.Medium))
			spare := newBuffer(ctx, sim, via.create(ctx, sim, pool, workload.Select(corev1.LabelInstanceTypeStable, sizes.Medium)), replicas(2))
			Expect(steps.Size(spare.awaitFit(ctx, 2, pool, 1)[0])).To(Equal(sizes.Medium))
		},
	}
}

func solitary(via reference) framework.Spec {
	return framework.Spec{
		ID: "alpha-09", Variant: "anti-affinity-" + via.variant,
		Name:     "launches a spare node for each tiny pod of a " + via.kind + " that has anti-affinity",
		MaxNodes: 3, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			newBuffer(ctx, sim, via.create(ctx, sim, pool, workload.OnePerNode()), replicas(3)).awaitFit(ctx, 3, pool, 3)
		},
	}
}

var withVolumes = framework.Spec{
	ID: "alpha-09", Variant: "volumes",
	Name:     "keeps room for a pod whose volumes' claims do not exist, and does not look for those",
	Needs:    []provider.Capability{provider.ShowsLog},
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		mounting := func(t *workload.Template) {
			t.Pod.Spec.Volumes = []corev1.Volume{
				{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "absent"}}},
				{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			}
			mounts := []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "scratch", MountPath: "/scratch"}}
			t.Pod.Spec.InitContainers = []corev1.Container{workload.Container("restore", "100m")}
			t.Pod.Spec.InitContainers[0].VolumeMounts, t.Pod.Spec.Containers[0].VolumeMounts = mounts, mounts
		}
		pool := sim.NodePool(ctx)
		newBuffer(ctx, sim, viaTemplate.create(ctx, sim, pool, mounting), replicas(1)).awaitFit(ctx, 1, pool, 1)
		Expect(steps.Logged(sim, "PersistentVolumeClaim")(ctx)).To(BeEmpty())
	},
}

var emptied = framework.Spec{
	ID: "alpha-07", Variant: "zero",
	Name:     "gives up the node of a buffer whose count falls to 0, and says that it is empty",
	MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		spare, nodes := spareNodes(ctx, sim, sim.NodePool(ctx, nodepool.RemoveEmpty(0)), 1)
		sim.Never(ctx, timing.SeveralLoops, nodes[0].Touched)

		spare.edit(ctx, replicas(0))
		Eventually(ctx, spare.get).Within(bufferRecheck + sim.Timeouts.React).Should(HaveCondition(provisioned, metav1.ConditionFalse, "BufferEmpty"))
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Terminate, nodes...)
	},
}
