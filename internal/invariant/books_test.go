package invariant

import (
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestStatusAgrees(t *testing.T) {
	// counted has two nodes of 2 CPUs, and a pool that reports so many CPUs for a time.
	counted := func(cpu string, length time.Duration, meanwhile func(*story, host)) func(*story) {
		return func(s *story) {
			s.node()
			meanwhile(s, s.node())
			s.pool.Status.Resources = lo.PickByKeys(cpus(cpu), []corev1.ResourceName{"cpu"})
			s.see(s.pool)
			s.wait(length)
			s.observe("karpenter_nodepools_cost_total{nodepool=\"other\"} 1")
			s.Observations[0].At = s.now.Add(-time.Hour) // before there was anything to report
		}
	}
	nothing := func(*story, host) {}
	judgeCases(t, BooksAgree, []testCase{
		{"the right sum", "", counted("4", time.Minute, nothing)},
		{"too little", "gave its cpu as 2, where its nodes had from 4 to 4", counted("2", time.Minute, nothing)},
		{"too little for a moment", "", counted("2", 10*time.Second, nothing)},
		{"too little, since a node is chosen", "", counted("2", time.Minute, func(s *story, h host) { s.choose(drifted, h) })},
		{"too little, while Karpenter waits for a launch", "", counted("2", time.Minute, func(s *story, _ host) { s.claim() })},
		{"too little, under a stale watch", "", counted("2", time.Minute, func(s *story, _ host) { s.inject(fault.Spec{Type: fault.StaleWatch}) })},
		{"a node that is gone", "status/resources", counted("4", time.Minute, func(s *story, h host) { s.retire(h, drifted) })},
	})
}

func TestAPoolFollowsItsNodeClass(t *testing.T) {
	// broken has a NodeClass that has not been Ready for a time, and a pool that says this of it.
	broken := func(said metav1.ConditionStatus, length time.Duration, faults ...fault.Spec) func(*story) {
		return func(s *story) {
			s.open(func(pool *karpv1.NodePool) {
				pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Kind: "Class", Name: "default"}
				pool.Status.Conditions = append(pool.Status.Conditions, status.Condition{Type: karpv1.ConditionTypeNodeClassReady, Status: said})
			})
			for _, f := range faults {
				s.inject(f)
			}
			ready := status.Condition{Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(s.now)}
			s.wait(length)
			s.observe("").Classes = map[string]status.Condition{"Class/default": ready}
		}
	}
	judgeCases(t, BooksAgree, []testCase{
		{"it follows", "", broken(metav1.ConditionFalse, time.Minute)},
		{"it does not", "node-class: 12:01:21 Class/default had been Ready=False since 12:01:00", broken(metav1.ConditionTrue, time.Minute)},
		{"it has had no time to", "", broken(metav1.ConditionTrue, 10*time.Second)},
		{"its watch is stale", "", broken(metav1.ConditionTrue, time.Minute, fault.Spec{Type: fault.StaleWatch})},
	})
}

// rightMetrics are those of a pool with one node and one pod.
const rightMetrics = `karpenter_cluster_state_node_count 1
karpenter_nodeclaims_created_total{nodepool="pool"} 1
karpenter_nodepools_cost_total{nodepool="pool"} 0.5
karpenter_nodes_allocatable{node_name="node-of-claim-0",resource_type="cpu"} 2
karpenter_nodes_allocatable{node_name="node-of-claim-0",resource_type="pods"} 10
karpenter_nodes_total_pod_limits{node_name="node-of-claim-0",resource_type="pods"} 1
karpenter_nodes_total_pod_requests{node_name="node-of-claim-0",resource_type="cpu"} 1
karpenter_nodes_total_pod_requests{node_name="node-of-claim-0",resource_type="pods"} 1
karpenter_pods_state{name="web-0",namespace="default",node="node-of-claim-0",phase="Running"} 1
`

func TestMetricsAgree(t *testing.T) {
	// scraped has the right metrics with a replacement, some time after the last change.
	scraped := func(old, wrong string, length time.Duration, steps ...func(*story, *corev1.Pod)) func(*story) {
		return func(s *story) {
			s.open()
			h := s.node(priceLabel, "0.5")
			pod := s.bind(s.pending("web"), h)
			s.wait(time.Minute)
			for _, do := range steps {
				do(s, pod)
			}
			s.wait(length)
			s.observe(strings.Replace(rightMetrics, old, wrong, 1))
		}
	}
	adding := func(series string) func(*story) { return scraped("", series+"\n", 0) }
	transition := func(labels string) string {
		const name = "operator_nodeclaim_status_condition_transition_seconds"
		return name + "_sum{" + labels + "} -9\n" + name + "_count{" + labels + "} 1"
	}
	afterPool := func(gauge string) func(*story) {
		return func(s *story) {
			s.wait(time.Minute)
			s.remove(s.pool)
			s.wait(30 * time.Second)
			s.observe(gauge + `{nodepool="pool"} 1` + "\n")
		}
	}
	const negativeOverhead = `karpenter_nodes_system_overhead{resource_type="cpu"} -1.99`
	remove := func(s *story, pod *corev1.Pod) { s.remove(pod) }
	judgeCases(t, BooksAgree, []testCase{
		{"all is right", "", scraped("", "", 0)},
		{"a pod that is gone", "outlives/karpenter_pods_state", scraped("", "", time.Minute, remove)},
		{"its requests", "differs/karpenter_nodes_total_pod_requests", scraped("", "", time.Minute, remove)},
		{"a pod that has just gone", "", scraped("", "", 5*time.Second, remove)},
		{"a pool that is gone", "outlives/karpenter_nodepools_limit", afterPool("karpenter_nodepools_limit")},
		{"its nodes in the last ranking", "", afterPool(costWrites)},
		{"a pod of an earlier spec", "", adding(`karpenter_pods_unbound_time_seconds{name="old",namespace="default"} 9`)},
		{"a Ready pod that still waits", "differs/karpenter_pods_unbound_time_seconds", adding(`karpenter_pods_unbound_time_seconds{name="web-0",namespace="default"} 9`)},
		{"the wrong phase", "differs/karpenter_pods_state", scraped("Running", "Pending", 0)},
		{"the wrong size", "gave the cpu of node-of-claim-0 as 3, and it was 2", scraped(`"cpu"} 2`, `"cpu"} 3`, 0)},
		{"an old series beside the new", "", scraped("karpenter_nodes_alloc", `karpenter_nodes_allocatable{node_name="node-of-claim-0",resource_type="cpu",size="2"} 2`+"\nkarpenter_nodes_alloc", 0)},
		{"the wrong cost", "differs/karpenter_nodepools_cost_total", scraped("0.5", "1", 0)},
		{"the wrong count", "differs/karpenter_cluster_state_node_count", scraped("count 1", "count 2", 0)},
		{"a launch that is counted twice", "miscounts/karpenter_nodeclaims_created_total", scraped(`"pool"} 1`, `"pool"} 2`, 0)},
		{"a launch that is not counted", "counted 0 for pool, where there were from 1 to 1", scraped(`"pool"} 1`, `"pool"} 0`, 0)},
		{"a launch that an earlier process counted", "", scraped(`"pool"} 1`, `"pool"} 0`, time.Minute, func(s *story, _ *corev1.Pod) {
			s.mark(history.Mark{Kind: history.ControllerStarted, Settings: &provider.Settings{}})
		})},
		{"an expiry of a node that is there", "miscounts/karpenter_nodeclaims_disrupted_total", adding(`karpenter_nodeclaims_disrupted_total{nodepool="pool",reason="expired"} 1`)},
		{"a termination that is timed and not counted", "miscounts/karpenter_nodes_termination_duration_seconds",
			adding(`karpenter_nodes_termination_duration_seconds_sum{nodepool="pool"} 9` + "\n" + `karpenter_nodes_termination_duration_seconds_count{nodepool="pool"} 1`)},
		{"a limit that is not reported", "differs/karpenter_nodepools_limit", scraped("", "", time.Minute, func(s *story, _ *corev1.Pod) { s.limit("cpu", 8) })},
		{"a pod that the history does not have", "", func(s *story) {
			scraped(`"cpu"} 1`, `"cpu"} 1.5`, 0)(s)
			s.Observations[0].Metrics += `karpenter_pods_state{name="proxy",namespace="kube-system",node="node-of-claim-0"} 1` + "\n"
		}},
		{"a negative overhead", "negative/karpenter_nodes_system_overhead", adding(negativeOverhead)},
		{"that of a Node that offers more than it has", "", func(s *story) {
			s.open()
			h := s.node()
			h.node.Status.Allocatable = cpus("4")
			s.see(h.node)
			s.observe(negativeOverhead + "\n")
		}},
		{"a negative duration", "negative/karpenter_pods_bound_duration_seconds", adding("karpenter_pods_bound_duration_seconds_sum -9\nkarpenter_pods_bound_duration_seconds_count 2")},
		{"that of a step which was taken back", "negative/step-taken-back", adding(transition(`status="True",type="Initialized"`))},
		{"that of a step which was taken", "negative/operator_nodeclaim_status", adding(transition(`status="Unknown",type="Initialized"`))},
		{"durations that were cut to whole seconds", "", adding("karpenter_pods_bound_duration_seconds_sum -9\nkarpenter_pods_bound_duration_seconds_count 20")},
		{"a Node's condition that has no time", "", adding("operator_node_status_condition_current_status_seconds 9223372036")},
		{"the time since the year 1", "absurd/karpenter_wait_seconds", adding("karpenter_wait_seconds 9223372036")},
	})
}

func TestAKnownFindingFailsNothing(t *testing.T) {
	s := newStory()
	s.remove(s.pool)
	s.wait(time.Minute)
	s.observe(`karpenter_nodepools_allowed_disruptions{nodepool="pool"} 1` + "\n" + `karpenter_nodepools_usage{nodepool="pool"} 1`)
	verdict := s.judge(BooksAgree)
	if len(verdict.Findings) != 2 || verdict.Findings[0].Known == "" || len(verdict.Violations) != 1 || !strings.Contains(verdict.Violations[0], "usage") {
		t.Errorf("got %+v, want both findings, and only that of the usage as a violation", verdict)
	}
}
