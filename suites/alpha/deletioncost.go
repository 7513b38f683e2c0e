package alpha

import (
	"context"
	"math"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// deletionCostSpecs are about the deletion costs by which Karpenter steers a ReplicaSet that scales down.
// Ranks run across all of a cluster's nodes, so these specs need it to themselves.
func deletionCostSpecs() []framework.Spec {
	return lo.Map([]framework.Spec{rankedBySavings, steeredScaleDown, unranked, leavingFirst, refusedCost, lateCost}, func(spec framework.Spec, _ int) framework.Spec {
		spec.Disruptive = true
		return spec
	})
}

const (
	// rankingPeriod is how often Karpenter ranks the nodes, if the cluster has changed.
	rankingPeriod = time.Minute
	// noCost is a pod without the annotation.
	noCost = "none"

	disruptionCost = "karpenter.sh/disruption-cost"
)

// patient allows consolidation, but not within a spec's time.
var patient = nodepool.Consolidate(time.Hour)

// costs are deletion costs by the name of a workload. Each of its pods has that.
type costs map[string]string

// fleet is workloads by name.
type fleet map[string]*framework.Workload

func (f fleet) costs() costs {
	return lo.MapValues(f, func(w *framework.Workload, _ string) string {
		all := lo.Uniq(lo.Map(w.Pods(), func(pod *corev1.Pod, _ int) string {
			return lo.ValueOr(pod.Annotations, corev1.PodDeletionCost, noCost)
		}))
		if len(all) != 1 {
			return "not one cost for all its pods"
		}
		return all[0]
	})
}

func (f fleet) awaitReady(ctx context.Context) {
	GinkgoHelper()
	for _, w := range f {
		w.AwaitReady(ctx)
	}
}

// promptRanking edits a pool once its nodes are no longer nominated, since Karpenter takes neither that nor an
// annotation for a change of the cluster.
func promptRanking(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) {
	GinkgoHelper()
	sim.Never(ctx, timing.Nomination+history.Skew, steps.Touched(pool.Machines()...))
	pool.Nudge(ctx)
}

// expectCosts expects these costs from the next ranking, which it prompts.
func (f fleet) expectCosts(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, want costs) {
	GinkgoHelper()
	promptRanking(ctx, sim, pool)
	sim.Eventually(ctx, f.costs).Within(rankingPeriod + sim.Timeouts.React).Should(Equal(want))
}

func onSize(size string) workload.Option {
	return workload.Select(corev1.LabelInstanceTypeStable, size)
}

var rankedBySavings = framework.Spec{
	ID:    "alpha-13",
	Name:  "gives the lowest deletion cost to the pods of the node that saves most for each pod moved, once a minute and within the budget",
	Needs: []provider.Capability{provider.Metrics}, MaxNodes: 3, Takes: 6 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes := sim.Provider.Sizes
		pool := sim.NodePool(ctx, patient, nodepool.Sizes(sizes.Small, sizes.Medium, sizes.Large))
		f := fleet{
			"small":  sim.Deploy(ctx, pool, onSize(sizes.Small)),
			"medium": sim.Deploy(ctx, pool, onSize(sizes.Medium), workload.Replicas(4)),
			"large":  sim.Deploy(ctx, pool, onSize(sizes.Large)),
		}
		f.awaitReady(ctx)
		f.expectCosts(ctx, sim, pool, costs{"large": "-3", "small": "-2", "medium": "-1"})

		By("making the medium node's pods cheap to disrupt")
		pending := func() []float64 {
			return sim.Metric(ctx, "pod_deletion_cost_nodes_with_pending_annotation_writes", map[string]string{"nodepool": pool.Name})
		}
		written := writesEndedAs(ctx, sim, "updated")
		for _, pod := range f["medium"].Pods() {
			sim.Annotate(ctx, pod, disruptionCost, strconv.Itoa(math.MinInt32+1))
		}
		f.expectCosts(ctx, sim, pool, costs{"large": "-3", "medium": "-2", "small": "-1"})
		Eventually(ctx, written).Should(Equal(5.0))
		Expect(pending()).To(ConsistOf(2.0))

		By("lowering the budget to two nodes")
		ranked := func(cost string) func() history.Moment {
			return func() history.Moment {
				return lo.LastOrEmpty(f["medium"].Changes().Onsets("a pod's cost turned "+cost, func(pod *corev1.Pod) bool {
					return pod.Annotations[corev1.PodDeletionCost] == cost
				}))
			}
		}
		last := ranked("-2")()
		pool.Edit(ctx, nodepool.Budget("2", karpv1.DisruptionReasonUnderutilized))
		Eventually(ctx, f.costs).Within(rankingPeriod + sim.Timeouts.React).Should(Equal(costs{"large": "-2", "medium": "-1", "small": noCost}))
		Expect(ranked("-1")()).To(BeDue(last, rankingPeriod-history.Skew, sim.Timeouts.React))
		Expect(pending()).To(ConsistOf(3.0))

		By("prompting a ranking that changes nothing")
		pool.Nudge(ctx)
		Eventually(ctx, pending).Within(rankingPeriod + sim.Timeouts.React).Should(BeEmpty())
		Expect(written()).To(Equal(5.0 + 6))
	},
}

var steeredScaleDown = framework.Spec{
	ID:       "alpha-14",
	Name:     "makes a Deployment that scales down empty its dearest node, though another has more of its pods",
	MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		small := sim.NodePool(ctx, patient, nodepool.Limit(corev1.ResourceCPU, "2"))
		web := sim.Deploy(ctx, nil, half, workload.Replicas(2))
		cheap := web.AwaitReady(ctx)[0]
		sim.NodePool(ctx, patient, nodepool.Sizes(sim.Provider.Sizes.Large))
		web.Scale(ctx, 3)
		Expect(web.AwaitReady(ctx)).To(HaveLen(2))

		sim.Never(ctx, timing.Nomination+history.Skew, cheap.Touched)
		small.Nudge(ctx)
		costing := func(cost string) OmegaMatcher {
			return HaveField("Annotations", HaveKeyWithValue(corev1.PodDeletionCost, cost))
		}
		Eventually(ctx, web.Pods).Within(rankingPeriod + sim.Timeouts.React).Should(ConsistOf(costing("-1"), costing("-1"), costing("-2")))
		web.Scale(ctx, 2)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(cheap))
	},
}

var unranked = framework.Spec{
	ID:       "alpha-15",
	Name:     "takes the deletion cost off the pods of a node that it could not consolidate, and writes only to those of ReplicaSets",
	MaxNodes: 7, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		f, pools, preset := fleet{}, map[string]*framework.Pool{}, workload.Annotation(corev1.PodDeletionCost, "7")
		for name, option := range map[string]nodepool.Option{
			"free": patient, "pod kept": patient, "PDB": patient, "beside a StatefulSet": patient, "beside a bare pod": patient,
			"node kept":        nodepool.Annotation(karpv1.DoNotDisruptAnnotationKey, "true"),
			"no consolidation": func(pool *karpv1.NodePool) { pool.Spec.Disruption.ConsolidateAfter = karpv1.NillableDuration{} },
		} {
			pools[name] = sim.NodePool(ctx, patient, option)
			f[name] = sim.Deploy(ctx, pools[name], preset)
		}
		f["do-not-disrupt"] = sim.Deploy(ctx, pools["pod kept"], preset, workload.DoNotDisrupt())
		f["StatefulSet"] = sim.StatefulSet(ctx, pools["beside a StatefulSet"], preset)
		f["bare pod"] = sim.Pod(ctx, pools["beside a bare pod"], preset)
		f["DaemonSet"] = sim.DaemonSet(ctx, pools["free"], preset)
		job := sim.PodTemplate("job", pools["free"]).Pod
		job.Spec.RestartPolicy = corev1.RestartPolicyNever
		sim.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: batchv1.JobSpec{Template: job}})
		f["PDB"].Protect(ctx, 1)
		f.awaitReady(ctx)

		f.expectCosts(ctx, sim, pools["free"], costs{
			"free": "-1", "DaemonSet": "7", "StatefulSet": "7", "bare pod": "7",
			"node kept": noCost, "pod kept": noCost, "do-not-disrupt": noCost, "PDB": noCost,
			"beside a StatefulSet": noCost, "beside a bare pod": noCost, "no consolidation": noCost,
		})
	},
}

var leavingFirst = framework.Spec{
	ID:       "alpha-16",
	Name:     "ranks a drifted node ahead of a dearer one within the budget for drift, and a node that is being deleted ahead of all",
	MaxNodes: 3, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		full, dear, doomed := sim.NodePool(ctx), sim.NodePool(ctx, patient, nodepool.Sizes(sim.Provider.Sizes.Large)), sim.NodePool(ctx)
		f := fleet{"drifted": sim.Deploy(ctx, full), "dear": sim.Deploy(ctx, dear), "deleted": sim.Deploy(ctx, doomed, workload.DoNotDisrupt())}
		f.awaitReady(ctx)
		// The limit leaves no room for a replacement, so the drifted node stays. Its pool does not consolidate.
		full.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "1"))
		full.Drift(ctx)
		sim.Await(ctx, full.Machines()[0].Drifted, sim.Timeouts.React)
		sim.Delete(ctx, doomed.Machines()[0].Claim())
		lowest := strconv.Itoa(math.MinInt32)
		f.expectCosts(ctx, sim, full, costs{"deleted": lowest, "drifted": "-2", "dear": "-1"})

		By("allowing no drift")
		full.Edit(ctx, nodepool.Budgets(karpv1.Budget{Nodes: "100%"}, karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted}}))
		f.expectCosts(ctx, sim, full, costs{"deleted": lowest, "drifted": noCost, "dear": "-1"})
	},
}
