package invariant

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

const (
	podState     = "karpenter_pods_state"
	nodeSize     = "karpenter_nodes_allocatable"
	nodeOverhead = "karpenter_nodes_system_overhead"
	poolCost     = "karpenter_nodepools_cost_total"
	nodeCount    = "karpenter_cluster_state_node_count"
	// costWrites tells of the last ranking of nodes, which comes once a minute and includes those of a pool that is gone.
	costWrites = "karpenter_pod_deletion_cost_nodes_with_pending_annotation_writes"
)

// audit is one scrape under judgement.
type audit struct {
	*books
	scrape
	// recent is the time of which the scrape may tell.
	recent span
	// about has the gauges by their name and subject.
	about map[[2]string][]series
}

func (b *books) judgeMetrics(s scrape) {
	a := audit{b, s, span{s.at.Add(-b.lag), s.at.Add(history.Skew)}, lo.GroupBy(s.all, func(one series) [2]string { return [2]string{one.name, one.subject()} })}
	a.judgeSigns()
	if b.cutOff.overlap(a.recent) {
		return
	}
	a.judgeLeftovers()
	// A replica that does not lead reports on no object, nor does Karpenter with disable-cluster-state-observability.
	if len(a.named[nodeSize]) == 0 {
		return
	}
	a.judgePods()
	a.judgeNodes()
	a.judgePools()
	a.judgeCount()
	a.judgeCounters()
}

// judgeSigns allows a duration to be a second short, since one of its ends may be an API timestamp.
func (a audit) judgeSigns() {
	const age = 50 * 365 * 24 * time.Hour // which only a time that was never set gives
	for _, s := range a.all {
		switch duration := strings.HasSuffix(s.name, "_seconds"); {
		case strings.HasPrefix(s.name, "operator_node_") || s.labels["kind"] == "Node": // the times of a Node's conditions are other people's
		case s.name == nodeOverhead && s.value < 0 && a.hasOversizedNode():
		case math.IsNaN(s.value) || math.IsInf(s.value, 0) || duration && s.value > age.Seconds():
			a.accuse("absurd/"+s.name, a.at, "%s was %g", s.name, s.value)
		case s.value < -1 && s.timesALifeCycleStep():
			a.accuse("negative/step-taken-back", a.at, "%s was %g for a NodeClaim's condition %s", s.name, s.value, s.labels["type"])
		case duration && s.value < -1, !duration && s.gauge && s.value < -priceError:
			a.accuse("negative/"+s.name, a.at, "%s was %g", s.name, s.value)
		}
	}
}

// timesALifeCycleStep reports whether a series is of how long a NodeClaim stayed launched, registered or initialized.
func (s series) timesALifeCycleStep() bool {
	steps := []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized, "Ready"}
	return strings.HasSuffix(s.name, "_condition_transition_seconds") && s.labels["status"] == "True" && slices.Contains(steps, s.labels["type"]) &&
		(strings.HasPrefix(s.name, "operator_nodeclaim_") || s.labels["kind"] == "NodeClaim")
}

// hasOversizedNode tells whether a Node offers more than its capacity, as those of Karpenter's own KWOK provider do.
// Its overhead is then truly negative.
func (r *record) hasOversizedNode() bool {
	for _, node := range r.nodes {
		status := node.last().Status
		for name, capacity := range status.Capacity {
			if capacity.Cmp(status.Allocatable[name]) < 0 {
				return true
			}
		}
	}
	return false
}

// subjects has the times at which each object of the history existed, by the name that a series has for it.
func (r *record) subjects() map[string]spans {
	all := map[string]spans{}
	add := func(subject string, existed spans) { all[subject] = union(all[subject], existed) }
	for name, pool := range r.pools {
		add("NodePool/"+name, pool.while(history.Exists))
	}
	for _, m := range r.machines {
		add("NodeClaim/"+m.name, m.claim.while(history.Exists))
	}
	for _, node := range r.nodes {
		add("Node/"+node.last().Name, node.while(history.Exists))
	}
	for _, pod := range r.pods {
		add(podSubject(pod.last()), pod.while(history.Exists))
	}
	return all
}

func podSubject(pod *corev1.Pod) string { return "Pod/" + client.ObjectKeyFromObject(pod).String() }

// judgeLeftovers passes over objects that the history never had, which an earlier spec has answered for.
func (a audit) judgeLeftovers() {
	subjects := a.subjects()
	for _, s := range a.all {
		existed := subjects[s.subject()].and(spans{{time.Time{}, a.recent.to}})
		if s.gauge && s.name != costWrites && len(existed) > 0 && !existed.overlap(a.recent) {
			a.accuse("outlives/"+s.name, a.at, "%s still had a series for %s, which was removed at %s", s.name, s.subject(), clock(existed[len(existed)-1].to))
		}
	}
}

// steady returns the state of an object that existed, and did not change in some respect, for all of the recent time.
func steady[T client.Object, V comparable](l life[T], recent span, aspect func(T) V) (T, bool) {
	state, exists := l.at(recent.from)
	return state, exists && !turns(l, aspect).overlap(recent)
}

func (a audit) judgePods() {
	place := func(pod *corev1.Pod) [2]string { return [2]string{string(pod.Status.Phase), pod.Spec.NodeName} }
	for _, life := range a.pods {
		pod, isSteady := steady(life, a.recent, place)
		if !isSteady {
			continue
		}
		told := lo.Map(a.about[[2]string{podState, podSubject(pod)}], func(s series, _ int) [2]string { return [2]string{s.labels["phase"], s.labels["node"]} })
		if len(lo.Uniq(told)) != 1 || told[0] != place(pod) {
			a.accuse("differs/"+podState, a.at, "%s gave the phase and node of pod %s as %v, and they were %v", podState, pod, told, place(pod))
		}
		if _, wasSteady := steady(life, a.recent, history.Serving); !wasSteady || !history.Serving(pod) {
			continue
		}
		for _, waiting := range []string{"unbound", "unstarted", "provisioning_unbound", "provisioning_unstarted", "provisioning_scheduling_undecided"} {
			if name := "karpenter_pods_" + waiting + "_time_seconds"; len(a.about[[2]string{name, podSubject(pod)}]) > 0 {
				a.accuse("differs/"+name, a.at, "%s had a series for pod %s, which was Ready", name, pod)
			}
		}
	}
}

func (a audit) judgeNodes() {
	// The history lacks the pods of other namespaces, such as those of Kubernetes' own DaemonSets.
	subjects, strangers := a.subjects(), map[string]bool{}
	for _, s := range a.named[podState] {
		strangers[s.labels["node"]] = strangers[s.labels["node"]] || !lo.HasKey(subjects, s.subject())
	}
	for _, m := range a.machines {
		node, isSteady := steady(m.node, a.recent, func(node *corev1.Node) string { return node.ResourceVersion })
		if !isSteady || len(a.byInstance[m.providerID]) != 1 || !m.claim.throughout(a.recent, registered) {
			continue
		}
		a.expect(nodeSize, node, "Node/", node.Status.Allocatable)

		var pods []*corev1.Pod
		for _, life := range a.podsOn[m.providerID] {
			pod, isSteady := steady(life, a.recent, func(pod *corev1.Pod) string { return pod.ResourceVersion })
			if isSteady && occupies(pod) {
				pods = append(pods, pod)
			} else if life.while(occupies).overlap(a.recent) {
				strangers[node.Name] = true
			}
		}
		if strangers[node.Name] {
			continue
		}
		for role, pods := range map[string][]*corev1.Pod{"pod": pods, "daemon": lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return rules.OwnedBy(pod, "DaemonSet") })} {
			limits := corev1.ResourceList{corev1.ResourcePods: requestsOf(pods...)[corev1.ResourcePods]}
			for _, pod := range pods {
				addTo(limits, resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}))
			}
			a.expect("karpenter_nodes_total_"+role+"_requests", node, "Node/", requestsOf(pods...))
			a.expect("karpenter_nodes_total_"+role+"_limits", node, "Node/", limits)
		}
	}
}

func (a audit) judgePools() {
	for _, name := range slices.Sorted(maps.Keys(a.pools)) {
		if pool, isSteady := steady(a.pools[name], a.recent, (*karpv1.NodePool).GetResourceVersion); isSteady && poolReady(pool) {
			a.expect("karpenter_nodepools_usage", pool, "NodePool/", pool.Status.Resources)
			a.expect("karpenter_nodepools_limit", pool, "NodePool/", corev1.ResourceList(pool.Spec.Limits))
			a.judgeCost(pool)
		}
	}
}

// judgeCost needs launches that the history saw, prices that have not changed since, and a provider that has answered.
func (a audit) judgeCost(pool *karpv1.NodePool) {
	told, found := lo.First(a.about[[2]string{poolCost, "NodePool/" + pool.Name}])
	if !found || a.repriced(pool) || a.hindered.overlap(a.recent) {
		return
	}
	var least, most float64
	for _, m := range a.machines {
		running := m.claim.while(launched)
		if m.pool != pool.Name || !running.overlap(a.recent) {
			continue
		}
		price, known := priceOf(m.claim.last())
		if !known || launched(m.claim[0].Object) || len(a.edits["NodeClaim/"+m.name]) > 0 {
			return
		}
		if most += price + priceError; running.contain(a.recent.from) && m.claim.throughout(a.recent, history.Staying) && m.claim.end().After(a.recent.to) {
			least += price - priceError
		}
	}
	if told.value < least-priceError || told.value > most+priceError {
		a.accuse("differs/"+poolCost, a.at, "%s was %g for %s, whose nodes cost from %.6g to %.6g", poolCost, told.value, pool, least, most)
	}
}

// repriced reports whether a pool's prices may have changed. Karpenter's costs follow only once an hour.
func (r *record) repriced(pool *karpv1.NodePool) bool {
	return r.gated("NodeOverlay") || len(r.edits[classOf(pool)]) > 0
}

// expect compares the series of a gauge about an object with amounts. No series is the same as zero.
func (a audit) expect(name string, object client.Object, kind string, amounts corev1.ResourceList) {
	wanted := lo.MapEntries(amounts, func(name corev1.ResourceName, amount resource.Quantity) (string, float64) {
		if name != corev1.ResourceCPU {
			return strings.ReplaceAll(strings.ToLower(string(name)), "-", "_"), float64(amount.Value())
		}
		return string(name), float64(amount.MilliValue()) / 1000
	})
	told := map[string]float64{}
	for _, s := range a.about[[2]string{name, kind + object.GetName()}] {
		// When a label changes, Karpenter sets the new series before it deletes the old, and a scrape may see both.
		if resource := s.labels["resource_type"]; !lo.HasKey(told, resource) || s.value != wanted[resource] {
			told[resource] = s.value
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(lo.Assign(wanted, told))) {
		if math.Abs(told[resource]-wanted[resource]) > 1e-9*math.Abs(wanted[resource]) {
			a.accuse("differs/"+name, a.at, "%s gave the %s of %s as %g, and it was %g", name, resource, object, told[resource], wanted[resource])
		}
	}
}

// judgeCount allows for what Karpenter does not count: a Node that has yet to show its instance or its type.
func (a audit) judgeCount() {
	var least, most int
	for _, m := range a.machines {
		if running := m.claim.while(launched); running.overlap(a.recent) {
			most++
			if running.contain(a.recent.from) && running.contain(a.recent.to) && len(a.byInstance[m.providerID]) == 1 {
				least++
			}
		}
	}
	for _, node := range a.nodes {
		alone := node.while(history.Exists)
		for _, m := range a.byInstance[node.last().Spec.ProviderID] {
			alone = alone.without(m.claim.while(launched))
		}
		if alone.overlap(a.recent) {
			most++
		}
	}
	for _, s := range a.named[nodeCount] {
		if s.value < float64(least) || s.value > float64(most) {
			a.accuse("differs/"+nodeCount, a.at, "%s was %g, and the cluster had from %d to %d nodes", nodeCount, s.value, least, most)
		}
	}
}
