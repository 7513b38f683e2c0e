package answer

import (
	"fmt"
	"testing"
	"time"

	opstatus "github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

const web = "Deployment default/web"

var start = time.Date(2040, 1, 2, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

// story is an hour in which web has a pod on each of four nodes, unless a test tells more.
type story struct {
	Evidence
	pool   *karpv1.NodePool
	claims []*karpv1.NodeClaim
	nodes  []*corev1.Node
	pods   []*corev1.Pod
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(minute(-5)), Labels: map[string]string{karpv1.NodePoolLabelKey: "pool"}}
}

func newStory() *story {
	s := &story{pool: &karpv1.NodePool{ObjectMeta: named("pool")}, Evidence: Evidence{
		Start: start, Lifted: minute(60), End: minute(60), StuckAfter: 6 * time.Minute, Prices: "test",
		Applied: []Applied{{At: minute(-5), Workload: &fleet.Workload{Name: web, Kind: "Deployment", Replicas: 4}}},
	}}
	s.pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
	s.History = history.New(nil)
	s.History.AddMark(history.Mark{At: minute(-5), Kind: history.Began, Settings: &provider.Settings{Repairs: kwok.RepairPolicies(false)}})
	s.put(-5, s.pool)
	for i := range 4 {
		claim, node := &karpv1.NodeClaim{ObjectMeta: named(fmt.Sprint("claim-", i))}, &corev1.Node{ObjectMeta: named(fmt.Sprint("node-", i))}
		claim.Labels[kwokv1.NodeViewerLabelKey], claim.Status.ProviderID, claim.Status.NodeName, node.Spec.ProviderID = "0.5", node.Name, node.Name, node.Name
		hold(claim, "", karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized)
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		s.claims, s.nodes, s.pods = append(s.claims, claim), append(s.nodes, node), append(s.pods, newPod(fmt.Sprint("web-", i), node.Name))
		s.put(-4, claim, node, s.pods[i])
	}
	return s
}

func hold(claim *karpv1.NodeClaim, reason string, conditions ...string) {
	for _, condition := range conditions {
		claim.Status.Conditions = append(claim.Status.Conditions, opstatus.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: reason})
	}
}

// newPod is Ready if it has a node.
func newPod(name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: node}}
	pod.Namespace, pod.Annotations = "default", map[string]string{fleet.WorkloadAnnotation: web}
	if node != "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

func (s *story) put(at int, objects ...client.Object) {
	for _, object := range objects {
		lo.Must0(s.History.Add(minute(at), object.DeepCopyObject().(client.Object), false))
	}
}

func (s *story) remove(at int, objects ...client.Object) {
	for _, object := range objects {
		lo.Must0(s.History.Add(minute(at), object, true))
	}
}

func (s *story) karpenterSays(at int, pod *corev1.Pod, message string) {
	s.put(at, &corev1.Event{InvolvedObject: corev1.ObjectReference{UID: pod.UID}, Source: corev1.EventSource{Component: "karpenter"}, Reason: "FailedScheduling", Message: message})
}

func (s *story) answer(goals Goals) (*report.Outcome, []string) {
	return Of(s.Evidence, goals)
}

func TestADipIsMeasuredAndHeldToTheGoals(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.claims[0].Spec.ExpireAfter = karpv1.MustParseNillableDuration("35m")
	s.pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"}}
	s.remove(30, s.claims[0], s.nodes[0], s.pods[0])
	s.put(32, newPod("web-new", "node-1"))

	outcome, failures := s.answer(Goals{MinAvailability: new(75.0), MaxRecovery: new(2 * time.Minute)})
	g.Expect(failures).To(BeEmpty())
	g.Expect(outcome.Workloads).To(ConsistOf(And(
		HaveField("Lowest", &report.Level{At: 1800, Ready: 3, Of: 4}), HaveField("RecoverySeconds", 120.0), HaveField("Recovered", true), HaveField("PodsEvicted", 1),
	)))
	g.Expect(outcome.Nodes.Replaced).To(ConsistOf(report.Replaced{At: 1800, Name: "node-0", NodePool: "pool", Reason: "Expired"}))
	g.Expect([]int{outcome.Nodes.AtStart, outcome.Nodes.Peak, outcome.Nodes.AtEnd}).To(HaveExactElements(4, 4, 3))
	g.Expect(outcome.Cost).To(Equal(&report.Cost{Total: 1.75, PerHourAtStart: 2, PerHourAtEnd: 1.5, Prices: "test"}))
	g.Expect(outcome.Stuck).To(BeEmpty())

	_, failures = s.answer(Goals{MinAvailability: new(76.0), MaxRecovery: new(119 * time.Second)})
	g.Expect(failures).To(HaveExactElements(ContainSubstring("fell to 75% (3 of 4) at 30m"), ContainSubstring("short of pods for 2m")))
}

func TestAWorkloadThatNeverRunsIsAFailureWithItsReason(t *testing.T) {
	g, s := NewWithT(t), newStory()
	for name, replicas := range map[string]int{"huge": 1, "barred": 1, "idle": 0} {
		s.Applied = append(s.Applied, Applied{At: minute(-5), Workload: &fleet.Workload{Name: "Deployment default/" + name, Kind: "Deployment", Replicas: replicas}})
	}
	pending := newPod("huge-0", "")
	pending.Annotations[fleet.WorkloadAnnotation] = "Deployment default/huge"
	s.put(-4, pending, &corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "ReplicaSet", Namespace: "default", Name: "barred-5d9c"}, Type: corev1.EventTypeWarning, Reason: "FailedCreate", Message: "exceeded quota",
	})
	s.karpenterSays(-4, pending, "no instance type has enough resources")

	outcome, failures := s.answer(Goals{})
	g.Expect(failures).To(HaveExactElements(MatchRegexp("barred never had.*0 of 1.*exceeded quota"), MatchRegexp("huge never had.*Karpenter says: no instance type")))
	g.Expect(outcome.Converged).To(BeFalse())
	g.Expect(lo.Map(outcome.Workloads, func(w report.Workload, _ int) *float64 { return w.LowestAvailability })).To(Equal([]*float64{new(0.0), new(0.0), nil, new(100.0)}))
}

func TestWhatIsStuckHasItsCause(t *testing.T) {
	displace := func(s *story, message string) {
		pod := newPod("web-new", "")
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		s.VolumeZones = map[string]string{"default/data": "zone-a"}
		s.remove(10, s.pods[0])
		s.put(10, pod)
		s.karpenterSays(10, pod, message)
	}
	for cause, c := range map[diagnose.Kind]struct {
		tell      func(*story)
		reason    string
		converges bool
	}{
		diagnose.Breaker: {func(s *story) {
			for _, node := range s.nodes[:2] {
				node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(start)
				s.put(0, node)
			}
		}, "2 of 4 nodes unhealthy", false},
		diagnose.DoNotRepair: {func(s *story) {
			s.nodes[0].Annotations = map[string]string{karpv1.DoNotRepairAnnotationKey: "true"}
			s.nodes[0].Status.Conditions[0].Status, s.nodes[0].Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(start)
			s.put(0, s.nodes[0])
		}, "karpenter.sh/do-not-repair", false},
		diagnose.KarpenterDown: {func(s *story) {
			s.History.AddMark(history.Mark{At: minute(9), Kind: history.ControllerKilled})
			displace(s, "incompatible requirements")
			s.put(10, &karpv1.NodeClaim{ObjectMeta: named("unlaunched")})
		}, "Karpenter is not running", false},
		diagnose.Budget: {func(s *story) {
			s.pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}}
			hold(s.claims[0], "NodePoolDrifted", karpv1.ConditionTypeDrifted)
			s.put(10, s.pool, s.claims[0])
		}, "the budget for Drifted is 0", true},
		diagnose.PDB: {func(s *story) {
			s.claims[0].DeletionTimestamp = new(metav1.NewTime(minute(10)))
			s.put(10, s.claims[0], &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "strict"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			})
		}, "default/strict allows no eviction", false},
		diagnose.Limit:      {func(s *story) { displace(s, "all available instance types exceed limits for nodepool") }, "exceed limits", false},
		diagnose.VolumeZone: {func(s *story) { displace(s, "incompatible requirements") }, "only in zone-a, where its volume data is", false},
		diagnose.FailingReplacements: {func(s *story) {
			for i := range 3 {
				claim := &karpv1.NodeClaim{ObjectMeta: named(fmt.Sprint("failed-", i))}
				s.put(10+i, claim)
				s.remove(11+i, claim)
			}
		}, "3 launches failed", true},
	} {
		t.Run(string(cause), func(t *testing.T) {
			g, s := NewWithT(t), newStory()
			c.tell(s)
			outcome, failures := s.answer(Goals{})
			g.Expect(outcome.Stuck).To(HaveEach(And(HaveField("Cause", string(cause)), HaveField("At", 600.0), HaveField("Reason", ContainSubstring(c.reason)))))
			g.Expect(outcome.Converged).To(Equal(c.converges))
			if c.converges {
				g.Expect(failures).To(BeEmpty())
			} else {
				g.Expect(failures).To(HaveEach(ContainSubstring("did not converge")))
			}
		})
	}
}

func TestANodeThatTakesAnotherOnesNameDoesNotShareItsFate(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.remove(10, s.claims[0], s.nodes[0], s.pods[0])
	again, pod := s.nodes[0].DeepCopy(), newPod("web-new", "node-0")
	again.UID, again.Spec.ProviderID = "again", "again"
	s.put(11, again, pod)
	s.remove(20, pod) // as a rollout does
	s.put(20, newPod("web-newer", "node-0"))

	outcome, _ := s.answer(Goals{})
	g.Expect(outcome.PodsLost).To(Equal(1))
}
