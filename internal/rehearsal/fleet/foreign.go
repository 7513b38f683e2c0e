package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// foreignLabels are those of nodes that something else manages, with any value or with the ones given.
var foreignLabels = map[string][]string{
	corev1.LabelHostname:                    nil,
	"node-role.kubernetes.io/control-plane": nil,
	"node-role.kubernetes.io/master":        nil,
	"karpenter.sh/controller":               nil,
	"eks.amazonaws.com/nodegroup":           nil,
	"eks.amazonaws.com/capacityType":        nil,
	"eks.amazonaws.com/fargate-profile":     nil,
	"eks.amazonaws.com/compute-type":        {"fargate", "hybrid"},
	"alpha.eksctl.io/nodegroup-name":        nil,
	"kops.k8s.io/instancegroup":             nil,
	"agentpool":                             nil,
	"kubernetes.azure.com/agentpool":        nil,
	"kubernetes.azure.com/mode":             {"system"},
	"cloud.google.com/gke-nodepool":         nil,
	"type":                                  {"virtual-kubelet"},
}

// Terms returns the sets of requirements of which a pod's node must meet one.
func Terms(pod *corev1.PodSpec) [][]corev1.NodeSelectorRequirement {
	selector := lo.Map(slices.Sorted(maps.Keys(pod.NodeSelector)), func(key string, _ int) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.NodeSelector[key]}}
	})
	required := lo.FromPtr(lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	terms := lo.CoalesceSliceOrEmpty(required.NodeSelectorTerms, []corev1.NodeSelectorTerm{{}})
	return lo.Map(terms, func(term corev1.NodeSelectorTerm, _ int) []corev1.NodeSelectorRequirement {
		return slices.Concat(selector, term.MatchExpressions)
	})
}

// leaveOutForeignPods leaves out only pods that plainly ask for other nodes. One that merely matches no pool may be
// a mistake, which the rehearsal should show.
func (a *adapter) leaveOutForeignPods() {
	for i, batch := range a.Batches {
		a.Batches[i] = slices.DeleteFunc(batch, func(o *Object) bool {
			if o.Workload == nil || o.Workload.Kind == "DaemonSet" || a.runs(o) {
				return false
			}
			sign := a.foreignSign(&o.Workload.Pod)
			if sign != "" {
				a.leaveOut("Meant for nodes outside Karpenter", fmt.Sprintf("%s (%s)", o, sign))
				a.incomplete = true
			}
			return sign != ""
		})
	}
}

// foreignSign is empty for a pod that may run on one of Karpenter's nodes.
func (a *adapter) foreignSign(pod *corev1.PodSpec) (sign string) {
	if pod.NodeName != "" {
		return "nodeName"
	}
	for _, term := range Terms(pod) {
		requirement, found := lo.Find(term, a.isForeign)
		if !found {
			return ""
		}
		sign = strings.TrimSpace(fmt.Sprintf("%s %s %s", requirement.Key, requirement.Operator, strings.Join(requirement.Values, ",")))
	}
	return sign
}

func (a *adapter) isForeign(r corev1.NodeSelectorRequirement) bool {
	values, listed := foreignLabels[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpDoesNotExist:
		return slices.Contains([]string{karpv1.NodePoolLabelKey, karpv1.CapacityTypeLabelKey, karpv1.NodeRegisteredLabelKey, karpv1.NodeInitializedLabelKey}, r.Key)
	case corev1.NodeSelectorOpExists:
		listed = listed && values == nil && r.Key != corev1.LabelHostname
	case corev1.NodeSelectorOpIn:
		listed = listed && (values == nil || lo.Every(values, r.Values))
	default:
		return false
	}
	return listed && !lo.SomeBy(a.Pools, func(pool *Pool) bool {
		var given []string
		for _, own := range pool.Spec.Template.Spec.Requirements {
			if own.Key == r.Key && own.Operator == corev1.NodeSelectorOpIn {
				given = append(given, own.Values...)
			}
		}
		if value, set := pool.Spec.Template.Labels[r.Key]; set {
			given = append(given, value)
		}
		return len(given) > 0 && (len(r.Values) == 0 || lo.Some(given, r.Values))
	})
}
