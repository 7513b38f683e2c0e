package clustertest

import (
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
)

func (s *fixture) instances() []instance.Instance {
	var list instance.InstanceList
	s.Expect(s.Client.List(s.t.Context(), &list, client.MatchingLabels{fixtureLabel: s.name})).To(Succeed())
	return list.Items
}

// callsFrom returns the calls that a fault shaped.
func (s *fixture) callsFrom(f *fault.Fault) []provider.Call {
	return lo.Filter(lo.Must(s.cloud.Calls.Calls(s.t.Context())), func(call provider.Call, _ int) bool { return call.Fault == f.Name })
}

func apiFaults(s *fixture) {
	s.inject(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}, Count: 2})
	s.inject(fault.Spec{Type: fault.LostCreateReply, Count: 1})
	m := s.launch()
	s.initialized(m)
	s.Expect(s.calls(fault.Create, m)).To(HaveExactElements(provider.Failed, provider.Failed, provider.Failed, provider.OK))
	s.Expect(s.instances()).To(HaveLen(1))

	shortage := s.inject(fault.Spec{Type: fault.InsufficientCapacity, Remembered: true, Offerings: fault.Offerings{CapacityTypes: []string{"spot"}}})
	refused := s.launch()
	s.untilGone(5*time.Second, refused.claim)
	s.Expect(s.calls(fault.Create, refused)).To(ContainElement(provider.InsufficientCapacity))
	s.Expect(s.boot(1)[0].node.Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, "on-demand"))
	s.lift(shortage)
	s.Expect(s.boot(1)[0].node.Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, "spot"))

	failing := s.inject(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Delete}}, m)
	s.delete(m.claim)
	s.Skip(s.t, 20*time.Second)
	s.Expect(s.calls(fault.Delete, m)).To(HaveEach(provider.Failed))
	s.until(0, m.instance, func() bool { return m.instance.State() == instance.Running })
	s.lift(failing)
	s.untilGone(20*time.Second, m.claim)
}

// controllerDown also covers the faults of List, which Karpenter calls when it starts.
func controllerDown(s *fixture) {
	s.inject(fault.Spec{Type: fault.APILatency, Methods: []fault.Method{fault.Create}, Delay: lasting(time.Minute), Count: 1})
	m := s.launch()
	s.until(10*time.Second, m.node, m.has(corev1.NodeReady, corev1.ConditionTrue))
	s.until(0, m.claim, func() bool { return m.claim.Status.ProviderID == "" })
	s.Expect(s.Kill(s.t.Context())).To(Succeed())
	s.Expect(s.calls(fault.Create, m)).To(HaveExactElements(provider.OK))

	s.lift(s.inject(fault.Spec{Type: fault.LostCreateReply}))
	failing := s.inject(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.List}, Count: 1})
	omits := s.inject(fault.Spec{Type: fault.ListOmits}, m)
	s.Expect(s.Start(s.t.Context(), settings)).To(Succeed())
	s.initialized(m)
	s.Skip(s.t, 3*time.Second)
	s.Expect(s.calls(fault.Create, m)).To(HaveExactElements(provider.OK, provider.OK))
	s.Expect(s.instances()).To(HaveLen(1))
	s.Expect(s.callsFrom(failing)).To(HaveExactElements(HaveField("Result", provider.Failed)))
	s.Expect(s.callsFrom(omits)).To(ContainElement(HaveField("Method", fault.List)))
}

func instanceFaults(s *fixture) {
	machines := s.boot(3)
	vanished, slow, interrupted := machines[0], machines[1], machines[2]

	s.inject(fault.Spec{Type: fault.Vanishes}, vanished)
	s.Expect(s.exists(vanished.instance)).To(BeFalse())
	orphans := s.inject(fault.Spec{Type: fault.Orphan, Count: 2})
	s.Expect(orphans.Status.Hits).To(HaveLen(2))
	s.Expect(s.hasInstance(orphans.Status.Hits[1].Instance)).To(BeTrue())
	s.inject(fault.Spec{Type: fault.Interrupted}, interrupted)
	s.until(2*time.Second, interrupted.claim, func() bool { return interrupted.claim.DeletionTimestamp != nil })

	s.inject(fault.Spec{Type: fault.SlowShutdown, Delay: lasting(40 * time.Second)}, slow)
	s.delete(slow.claim)
	s.until(10*time.Second, slow.instance, func() bool { return slow.instance.State() == instance.ShuttingDown })
	s.Expect(s.untilGone(45*time.Second, slow.instance)).To(BeNumerically(">", 37*time.Second))

	s.Await(s.t, 30*time.Second, func() error { return lo.Validate(len(s.instances()) == 0, "instances remain") })
	s.Await(s.t, 20*time.Second, func() error {
		return lo.Validate(!s.exists(vanished.node) || vanished.has(corev1.NodeReady, corev1.ConditionUnknown)(), "the vanished node is not silent")
	})
	another := s.inject(fault.Spec{Type: fault.Orphan})
	s.Expect(s.instances()).To(HaveLen(1))
	s.lift(another)
	s.Expect(s.instances()).To(BeEmpty())
}

func (s *fixture) pool(changes ...func(*karpv1.NodePool)) *karpv1.NodePool {
	pool := s.cloud.NodePool.DeepCopy()
	pool.Spec.Template.Labels = map[string]string{fixtureLabel: s.name}
	pool.Spec.Template.Spec.NodeClassRef = s.classRef()
	pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("Never")
	for _, change := range changes {
		change(pool)
	}
	s.create(pool)
	return pool
}

// machinesOf waits for a pool to have n initialized machines.
func (s *fixture) machinesOf(pool *karpv1.NodePool, n int) []machine {
	s.t.Helper()
	var claims karpv1.NodeClaimList
	s.Await(s.t, 20*time.Second, func() error {
		s.Expect(s.Client.List(s.t.Context(), &claims, client.MatchingLabels{karpv1.NodePoolLabelKey: pool.Name})).To(Succeed())
		return lo.Validate(len(claims.Items) == n, "the pool has %d NodeClaims", len(claims.Items))
	})
	machines := lo.Map(claims.Items, func(claim karpv1.NodeClaim, _ int) machine { return machineOf(&claim) })
	s.initialized(machines...)
	return machines
}

func static(n int64) func(*karpv1.NodePool) {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Replicas = &n
		pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "100%", Reasons: []karpv1.DisruptionReason{"Unhealthy"}}, {Nodes: "0", Reasons: []karpv1.DisruptionReason{"Drifted"}}}
	}
}

func reboots(s *fixture) {
	s.Expect(s.Start(s.t.Context(), provider.Settings{FeatureGates: map[string]bool{"StaticCapacity": true}})).To(Succeed())
	defer func() { s.Expect(s.Start(s.t.Context(), settings)).To(Succeed()) }()
	policy, _ := s.cloud.OwnRepair(true)
	needsReboot := fault.Spec{Type: fault.NodeCondition, Condition: fault.Condition{Type: policy.Condition, Status: policy.Status}, ClearedByReboot: true}
	hung, refused := s.machinesOf(s.pool(static(1)), 1)[0], s.machinesOf(s.pool(static(1)), 1)[0]
	firstBoot := hung.node.Status.NodeInfo.BootID

	hangs := s.inject(fault.Spec{Type: fault.RebootFails, Reboot: fault.RebootHangs}, hung)
	s.inject(fault.Spec{Type: fault.RebootFails}, refused)
	s.inject(needsReboot, hung, refused)
	s.until(80*time.Second, hung.instance, func() bool { return hung.instance.State() == instance.Rebooting })
	s.untilGone(60*time.Second, refused.claim)
	s.Expect(s.answers(fault.Reboot, refused)).To(HaveExactElements(provider.Failed))
	s.until(0, hung.node, func() bool { return hung.node.Status.NodeInfo.BootID == firstBoot })

	s.lift(hangs)
	s.until(5*time.Second, hung.node, func() bool { return hung.node.Status.NodeInfo.BootID != firstBoot })
	s.Expect(hung.condition(policy.Condition).Status).To(Equal(corev1.ConditionFalse))
	s.initialized(hung)
}

func nodeClassSettings(s *fixture) {
	details := s.cloud.Details
	s.edit(s.class, func() {
		details.Reserve(s.class, provider.Reservation{ID: "r-1", InstanceType: s.cloud.Sizes.Medium, Zone: s.cloud.Zones[1], Count: 2})
		details.SkipTaintSync(s.class)
	})
	machines := s.boot(5)
	s.Expect(machines[0].node.Labels).To(HaveKeyWithValue(karpv1.NodeDoNotSyncTaintsLabelKey, "true"))
	s.Expect(lo.CountValuesBy(machines, func(m machine) string {
		return m.node.Labels[karpv1.CapacityTypeLabelKey] + " " + m.node.Labels[details.ReservationLabel]
	})).To(Equal(map[string]int{"reserved r-1": 2, "spot ": 3}))

	pool := s.pool()
	for _, broken := range []bool{true, false} {
		s.edit(s.class, func() { details.BreakNodeClass(s.class, broken) })
		if broken {
			m := s.launch()
			s.untilGone(5*time.Second, m.claim)
			s.Expect(s.answers(fault.Create, m)).To(HaveExactElements(provider.NodeClassNotReady))
		}
		s.until(5*time.Second, pool, func() bool { return pool.StatusConditions().Root().IsTrue() != broken })
	}
}

func pools(s *fixture) {
	hugepages := corev1.ResourceList{"hugepages-2Mi": resource.MustParse("100Mi")}
	s.create(&karpv1alpha1.NodeOverlay{Spec: karpv1alpha1.NodeOverlaySpec{
		Requirements: []karpv1alpha1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{s.cloud.Sizes.Large}}},
		Price:        new("0.0001"), Capacity: hugepages,
	}})
	flaky := s.inject(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.IsDrifted}, Count: 1})
	m := s.machinesOf(s.pool(static(1)), 1)[0]
	s.Expect(m.node.Labels).To(HaveKeyWithValue(corev1.LabelInstanceTypeStable, s.cloud.Sizes.Large))
	s.Expect(m.node.Status.Allocatable).To(HaveKey(corev1.ResourceName("hugepages-2Mi")))
	s.Expect(s.callsFrom(flaky)).To(HaveLen(1))

	driftedFor := func(reason string) func() bool {
		return func() bool {
			return lo.FromPtr(m.claim.StatusConditions().Get(karpv1.ConditionTypeDrifted)).Reason == reason
		}
	}
	s.until(0, m.claim, driftedFor(""))
	drifts := s.inject(fault.Spec{Type: fault.Drifts, Reason: "OldFirmware"}, m)
	s.edit(s.class, func() { s.cloud.Details.DriftNodeClass(s.class) })
	s.until(3*time.Second, m.claim, driftedFor("OldFirmware"))
	s.lift(drifts)
	s.edit(s.class, func() { s.cloud.Details.DriftNodeClass(s.class) })
	s.until(3*time.Second, m.claim, driftedFor("NodeClassDrifted"))

	failing := s.inject(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.GetInstanceTypes}})
	s.until(30*time.Second, failing, func() bool { return failing.Status.HitCount > 0 })
}
