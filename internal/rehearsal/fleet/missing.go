package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// complete adds what the objects of a batch refer to, and neither it nor an earlier one has.
func (a *adapter) complete(batch int) {
	given := slices.SortedFunc(slices.Values(a.Batches[batch]), func(x, y *Object) int { return cmp.Compare(x.String(), y.String()) })
	for _, object := range given {
		// A later namespace is needed from the start, for the dry run of what is in it.
		if object.GetKind() == "Namespace" && batch > 0 {
			a.supply(0, blank("Namespace", "", object.GetName()), false)
		}
		a.known[object.String()] = object
	}
	for _, object := range given {
		if namespace := object.GetNamespace(); namespace != "" {
			a.supply(0, blank("Namespace", "", namespace), namespace != metav1.NamespaceDefault && namespace != metav1.NamespaceSystem)
		}
		if pool := object.Pool; pool != nil {
			a.supply(batch, blank("KWOKNodeClass", "", kwokClassName(pool.Class.Kind, pool.Class.Name)), pool.Class.Group == KWOK)
		}
		if object.Workload != nil {
			a.completePod(batch, object)
		}
		a.completeStorage(batch, object)
	}
}

// supply adds an object unless one of its name is known, and reports whether it did.
func (a *adapter) supply(batch int, object *unstructured.Unstructured, noteworthy bool) bool {
	if a.known[nameOf(object)] != nil {
		return false
	}
	generated := &Object{Unstructured: object}
	a.known[generated.String()], a.Batches[batch] = generated, append(a.Batches[batch], generated)
	if kind, name, _ := strings.Cut(generated.String(), " "); noteworthy {
		a.created[kind] = append(a.created[kind], name)
	}
	return true
}

func (a *adapter) completePod(batch int, object *Object) {
	pod := &object.Workload.Pod
	account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")
	a.supply(batch, blank("ServiceAccount", object.GetNamespace(), account), account != "default")
	if name := pod.PriorityClassName; name != "" && !strings.HasPrefix(name, "system-") {
		class := blank("PriorityClass", "", name)
		class.Object["value"] = int64(0)
		a.supply(batch, class, true)
	}
	if name := lo.FromPtr(pod.RuntimeClassName); name != "" {
		class := blank("RuntimeClass", "", name)
		class.Object["handler"] = "sawhorse"
		a.supply(batch, class, true)
		if given, ok := a.known[nameOf(class)].typed.(*nodev1.RuntimeClass); ok && given.Scheduling != nil { // as admission will
			pod.NodeSelector = lo.Assign(pod.NodeSelector, given.Scheduling.NodeSelector)
			pod.Tolerations = append(pod.Tolerations, given.Scheduling.Tolerations...)
		}
	}
}

// addSampleWorkloads gives files that have only NodePools something to rehearse with.
func (a *adapter) addSampleWorkloads() {
	const replicas = 3
	workloads := lo.Filter(slices.Concat(a.Batches...), func(o *Object, _ int) bool {
		return o.Workload != nil && o.Workload.Kind != "DaemonSet" && o.Workload.Kind != "PodTemplate"
	})
	if lo.SomeBy(workloads, func(o *Object) bool { return o.Workload.Replicas > 0 || o.Workload.Kind == "CronJob" }) {
		return
	}
	if a.incomplete || len(workloads) > 0 {
		a.notes.Warnings.Add("No workload that is simulated wants a pod, so this rehearsal says nothing about yours")
		return
	}
	a.notes.Substituted.Add("No workload in the files wants a pod, so each NodePool gets a Deployment of %d small pods, one to a node", replicas)
	for _, object := range a.Batches[0] {
		if object.Pool == nil {
			continue
		}
		count := int32(min(lo.FromPtrOr(object.Pool.Spec.Replicas, replicas), replicas))
		a.Batches[0] = append(a.Batches[0], sampleDeployment(object.Pool, count))
	}
}

func sampleDeployment(pool *Pool, replicas int32) *Object {
	made := blank("Deployment", metav1.NamespaceDefault, "sample-"+pool.Name)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"sawhorse.test/sample": pool.Name}}
	pod := corev1.PodSpec{
		NodeSelector: map[string]string{karpv1.NodePoolLabelKey: pool.Name},
		Tolerations: lo.Map(pool.Spec.Template.Spec.Taints, func(taint corev1.Taint, _ int) corev1.Toleration {
			return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
		}),
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
		}},
		Containers: []corev1.Container{{Name: "app", Image: "never-pulled", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("256Mi")},
		}}},
	}
	made.Object["spec"] = lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selector,
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels, Annotations: map[string]string{WorkloadAnnotation: nameOf(made)}},
			Spec:       pod,
		},
	}))
	return &Object{Unstructured: made, Workload: &Workload{Name: nameOf(made), Kind: "Deployment", Replicas: int(replicas), Pod: pod}}
}
