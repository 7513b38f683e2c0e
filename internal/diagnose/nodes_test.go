package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// cluster is three healthy nodes, an hour old, with a pod on the first. Its clock is far from the real one.
type cluster struct{ Snapshot }

func newCluster() *cluster {
	s := &cluster{Snapshot{Now: time.Date(2040, 1, 2, 12, 0, 0, 0, time.UTC), Events: Events{}, Settings: provider.Settings{Repairs: kwok.RepairPolicies(false)}}}
	s.NodePools = []*karpv1.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}}
	s.disruption().ConsolidateAfter = karpv1.MustParseNillableDuration("1m")
	s.disruption().Budgets = []karpv1.Budget{{Nodes: "1"}}
	for i := range 3 {
		meta := func(kind string) metav1.ObjectMeta {
			name := fmt.Sprint(kind, "-", i)
			return metav1.ObjectMeta{
				Name: name, UID: types.UID(name), CreationTimestamp: s.ago(time.Hour),
				Labels: map[string]string{karpv1.NodePoolLabelKey: "pool"}, Annotations: map[string]string{},
			}
		}
		id := fmt.Sprint("sawhorse://node-", i)
		s.Nodes = append(s.Nodes, &corev1.Node{ObjectMeta: meta("node"), Spec: corev1.NodeSpec{ProviderID: id}})
		s.NodeClaims = append(s.NodeClaims, &karpv1.NodeClaim{ObjectMeta: meta("claim"), Status: karpv1.NodeClaimStatus{ProviderID: id}})
		s.Instances = append(s.Instances, Instance{provider.Instance{ProviderID: id, State: "Running"}, s.Nodes[i].Name, s.ago(time.Hour).Time})
		s.report(i, "Ready=True", time.Hour)
		for _, condition := range []string{"Launched", "Registered", "Initialized"} {
			s.mark(i, condition+"=True", "", time.Hour)
		}
	}
	s.Pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.PodSpec{NodeName: "node-0"}}}
	return s
}

func (s *cluster) ago(d time.Duration) metav1.Time { return metav1.NewTime(s.Now.Add(-d)) }

func (s *cluster) disruption() *karpv1.Disruption { return &s.NodePools[0].Spec.Disruption }

// report gives a Node a condition.
func (s *cluster) report(node int, condition string, since time.Duration) {
	name, value, _ := strings.Cut(condition, "=")
	conditions := &s.Nodes[node].Status.Conditions
	*conditions = lo.UniqBy(append([]corev1.NodeCondition{{
		Type: corev1.NodeConditionType(name), Status: corev1.ConditionStatus(value), LastTransitionTime: s.ago(since),
	}}, *conditions...), func(c corev1.NodeCondition) corev1.NodeConditionType { return c.Type })
}

// mark gives a NodeClaim a condition, ahead of any older one.
func (s *cluster) mark(claim int, condition, reason string, since time.Duration) {
	name, value, _ := strings.Cut(condition, "=")
	conditions := &s.NodeClaims[claim].Status.Conditions
	*conditions = append([]status.Condition{{
		Type: name, Status: metav1.ConditionStatus(value), Reason: reason, LastTransitionTime: s.ago(since),
	}}, *conditions...)
}

func (s *cluster) event(reason, message string, age time.Duration) {
	s.Events.Add(&corev1.Event{
		Source:         corev1.EventSource{Component: "karpenter"},
		InvolvedObject: corev1.ObjectReference{UID: "claim-0"}, Reason: reason, Message: message, LastTimestamp: s.ago(age),
	})
}

func (s *cluster) guardPods() {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: s.Pods[0].ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
	s.PDBs = append(s.PDBs, budget)
}

// check runs each change on a cluster, and compares the first node's reason that has the prefix.
func check(t *testing.T, prefix string, setUp func(*cluster), cases []reasonCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newCluster()
			setUp(s)
			c.change(s)
			v := s.View()
			first, _ := lo.Find(v.machines, func(m machine) bool { return m.claim == s.NodeClaims[0] })
			reasons := lo.FilterMap(v.causes(first), func(cause Cause, _ int) (string, bool) { return strings.CutPrefix(cause.Text, prefix) })
			NewWithT(t).Expect(strings.Join(reasons, "\n")).To(Equal(c.want))
		})
	}
}

type reasonCase struct {
	name   string
	change func(*cluster)
	want   string
}

func TestWhyANodeIsNotRepaired(t *testing.T) {
	const unexplained = "DiskPressure=True has been due for repair for 5m, and Karpenter has given no current reason"
	check(t, "not repaired: ", func(s *cluster) { s.report(0, "DiskPressure=True", 15*time.Minute) }, []reasonCase{
		{"healthy", func(s *cluster) { s.report(0, "DiskPressure=False", 0) }, ""},
		{"toleration", func(s *cluster) { s.report(0, "DiskPressure=True", 4*time.Minute) }, "DiskPressure=True is tolerated for 6m more, of 10m"},
		{"the toleration that ends first", func(s *cluster) {
			s.report(0, "DiskPressure=True", 4*time.Minute)
			s.report(0, "KWOKUnhealthy=True", 10*time.Second)
		}, "KWOKUnhealthy=True is tolerated for 20s more, of 30s"},
		{"toleration after a reboot", func(s *cluster) { s.mark(0, "Rebooting=False", "", time.Minute) }, "DiskPressure=True is tolerated for 9m more, of 10m"},
		{"no policy", func(s *cluster) {
			s.report(0, "DiskPressure=False", 0)
			s.report(0, "PIDPressure=True", time.Hour)
		}, "no repair policy matches PIDPressure=True"},
		{"gate", func(s *cluster) { s.Settings.FeatureGates = map[string]bool{"NodeRepair": false} }, "it has DiskPressure=True, but the feature gate NodeRepair is off"},
		{"breaker", func(s *cluster) { s.report(1, "Ready=Unknown", 0) }, "the breaker has tripped, with 2 of 3 nodes unhealthy where it allows 1"},
		{"another pool trips no breaker", func(s *cluster) {
			s.report(1, "Ready=Unknown", 0)
			s.Nodes[1].Labels[karpv1.NodePoolLabelKey] = "other"
		}, unexplained},
		{"no budget", func(s *cluster) { s.disruption().Budgets[0].Nodes = "0" }, "the budget for Unhealthy is 0"},
		{"a budget on the cluster's clock", func(s *cluster) {
			s.disruption().Budgets = []karpv1.Budget{{Nodes: "0", Schedule: new("0 12 2 1 *"), Duration: &metav1.Duration{Duration: time.Minute}}}
		}, "the budget for Unhealthy is 0"},
		{"a schedule that cannot be parsed", func(s *cluster) { s.disruption().Budgets[0].Schedule = new("0 0 * * 7") },
			`the budget for Unhealthy is 0, since the schedule "0 0 * * 7" cannot be parsed`},
		{"a schedule that never fires", func(s *cluster) { s.disruption().Budgets[0] = karpv1.Budget{Nodes: "0", Schedule: new("0 0 30 2 *")} }, "the budget for Unhealthy is 0"},
		{"budget in use", func(s *cluster) { s.mark(1, "DisruptionReason=True", "Drifted", 0) }, "the budget for Unhealthy is 1, and used up by nodes that are being disrupted"},
		{"veto", func(s *cluster) { s.Nodes[0].Annotations[karpv1.DoNotRepairAnnotationKey] = "true" }, "it has the annotation karpenter.sh/do-not-repair"},
		{"legacy repair heeds neither", func(s *cluster) {
			s.Settings.Flags = map[string]string{"legacy-node-repair": "true"}
			s.Nodes[0].Annotations[karpv1.DoNotRepairAnnotationKey], s.disruption().Budgets[0].Nodes = "true", "0"
		}, unexplained},
		{"a bounded drain overrides a PDB", func(s *cluster) { s.guardPods() }, unexplained},
		{"an unbounded one does not", func(s *cluster) {
			s.guardPods()
			s.Settings.Repairs = []provider.RepairPolicy{{Condition: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}}
		}, "the PodDisruptionBudget shop/web allows no eviction, and no terminationGracePeriod bounds the drain"},
		{"a launch that hangs", func(s *cluster) { s.NodeClaims[2].Status = karpv1.NodeClaimStatus{} }, "all disruption waits for the NodeClaim claim-2 to launch"},
		{"a current event", func(s *cluster) { s.event("DisruptionBlocked", "No room", 40*time.Second) }, "Karpenter said 40s ago: No room"},
		{"an event that was not repeated", func(s *cluster) { s.event("DisruptionBlocked", "No room", 3*time.Minute) }, unexplained},
		{"an event whose cause is gone", func(s *cluster) {
			s.event("DisruptionBlocked", "No room", 2*time.Minute)
			s.event("DisruptionBlocked", `repair is blocked through the "karpenter.sh/do-not-repair" annotation`, time.Second)
		}, unexplained},
		{"an event about a node that has since come up", func(s *cluster) {
			s.event("DisruptionBlocked", "would schedule against uninitialized nodeclaim/claim-1", 20*time.Second)
			s.mark(1, "Initialized=True", "", 10*time.Second)
		}, unexplained},
		{"an event from before it was due", func(s *cluster) {
			s.report(0, "DiskPressure=True", 10*time.Minute+5*time.Second)
			s.event("DisruptionBlocked", "No room", 40*time.Second)
		}, "DiskPressure=True has been due for repair for 5s, and Karpenter has given no current reason"},
	})
}

func TestWhyADriftedNodeIsNotReplaced(t *testing.T) {
	check(t, "not replaced for drift: ", func(s *cluster) { s.mark(0, "Drifted=True", "NodePoolDrifted", 5*time.Minute) }, []reasonCase{
		{"not drifted", func(s *cluster) { s.mark(0, "Drifted=False", "", 0) }, ""},
		{"veto", func(s *cluster) { s.Nodes[0].Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" }, "it has the annotation karpenter.sh/do-not-disrupt"},
		{"a node that is down uses the budget", func(s *cluster) { s.report(1, "Ready=False", 0) },
			"the budget for Drifted is 1, and used up by nodes that are being disrupted or are not Ready"},
		{"a pod", func(s *cluster) { s.Pods[0].Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} },
			"the pod shop/web has the annotation karpenter.sh/do-not-disrupt, and no terminationGracePeriod bounds the drain"},
		{"a grace period overrides a PDB", func(s *cluster) {
			s.guardPods()
			s.NodeClaims[0].Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		}, "it has been drifted (NodePoolDrifted) for 5m, and Karpenter has given no current reason"},
	})
}

func TestWhyANodeIsNotConsolidated(t *testing.T) {
	check(t, "not consolidated: ", func(*cluster) {}, []reasonCase{
		{"never", func(s *cluster) { s.disruption().ConsolidateAfter.Duration = nil }, "consolidateAfter is Never"},
		{"static", func(s *cluster) { s.NodePools[0].Spec.Replicas = new(int64(3)) }, "its NodePool is static"},
		{"no pool", func(s *cluster) { s.NodePools = nil }, "it has no NodePool"},
		{"not empty", func(s *cluster) { s.disruption().ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty }, "it has pods, and the consolidationPolicy is WhenEmpty"},
		{"too soon", func(s *cluster) { s.NodeClaims[0].Status.LastPodEventTime = s.ago(15 * time.Second) }, "consolidateAfter has 45s to go"},
		{"PDB", func(s *cluster) { s.guardPods() }, "the PodDisruptionBudget shop/web allows no eviction"},
		{"the budget of its reason", func(s *cluster) {
			s.Pods, s.disruption().Budgets = nil, []karpv1.Budget{{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty}}}
		}, "the budget for Empty is 0"},
		{"price", func(s *cluster) { s.event("Unconsolidatable", "Can't replace with a cheaper node", 12*time.Minute) }, "Karpenter said 12m ago: Can't replace with a cheaper node"},
		{"a price from before its pods changed", func(s *cluster) {
			s.event("Unconsolidatable", "Can't replace with a cheaper node", 12*time.Minute)
			s.NodeClaims[0].Status.LastPodEventTime = s.ago(5 * time.Minute)
		}, "it has been a candidate for 4m, and Karpenter has given no current reason"},
	})
}

func TestWhatIsHappeningToANode(t *testing.T) {
	check(t, "", func(s *cluster) { s.report(0, "DiskPressure=True", time.Hour) }, []reasonCase{
		{"not launched", func(s *cluster) { s.mark(0, "Launched=Unknown", "LaunchFailed", 0) }, "not launched: LaunchFailed"},
		{"no Node", func(s *cluster) {
			s.Nodes = nil
			s.mark(0, "Registered=Unknown", "NodeNotFound", 0)
		}, "not registered: NodeNotFound"},
		{"chosen", func(s *cluster) { s.mark(0, "DisruptionReason=True", "Unhealthy", 0) }, "being disrupted as Unhealthy: any replacement must be ready first"},
		{"draining", func(s *cluster) {
			s.guardPods()
			s.NodeClaims[0].DeletionTimestamp = new(s.ago(3 * time.Minute))
		}, "being removed, for 3m: draining; the PodDisruptionBudget shop/web allows no eviction"},
		{"no controller", func(s *cluster) { s.Down = true }, "not repaired: Karpenter is not running\nnot consolidated: Karpenter is not running"},
		{"chosen, with no controller", func(s *cluster) {
			s.mark(0, "DisruptionReason=True", "Unhealthy", 0)
			s.Down = true
		}, "being disrupted as Unhealthy: Karpenter is not running"},
		{"not launched, with no controller", func(s *cluster) {
			s.mark(0, "Launched=Unknown", "LaunchFailed", 0)
			s.Down = true
		}, "not launched: Karpenter is not running"},
	})
}

func TestAgesAreOnTheClustersClock(t *testing.T) {
	g, s := NewWithT(t), newCluster()
	s.Instances = s.Instances[:2]
	s.NodeClaims = s.NodeClaims[1:]
	s.Faults = []*fault.Fault{{
		ObjectMeta: metav1.ObjectMeta{Name: "outage", CreationTimestamp: s.ago(5 * time.Minute)},
		Spec:       fault.Spec{Type: fault.APIError, Duration: metav1.Duration{Duration: 20 * time.Minute}},
		Status:     fault.Status{Phase: fault.Active, HitCount: 7, Hits: []fault.Hit{{Method: fault.Create}, {Method: fault.Create}}},
	}}
	var out strings.Builder
	g.Expect(s.Write(&out)).To(Succeed())
	g.Expect(out.String()).To(And(
		MatchRegexp(`\nnode-0 +pool +- +Ready +1 +60m\n    has no NodeClaim\nnode-1 `),
		MatchRegexp(`\nnode-2 +pool +- +Ready,InstanceGone +0 +60m\n`),
		MatchRegexp(`\nnode-1 +Running +- +60m\n`),
		MatchRegexp(`\noutage +APIError +Active +5m +took hold on 7 calls of Create; lifts in 15m\n`),
	))
}
