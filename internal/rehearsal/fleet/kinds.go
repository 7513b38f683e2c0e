package fleet

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is one that has a say in where pods run.
type kind struct {
	schema.GroupVersionKind
	namespaced bool
	// pod is the path of the metadata and spec of its pods, if it has any. A pod's own is empty.
	pod []string
}

func kindOf(apiVersion, name string, namespaced bool, pod []string) kind {
	return kind{schema.FromAPIVersionAndKind(apiVersion, name), namespaced, pod}
}

var (
	template = []string{"spec", "template"}

	// kinds are in the order in which they are applied.
	kinds = []kind{
		kindOf("v1", "Namespace", false, nil),
		kindOf("scheduling.k8s.io/v1", "PriorityClass", false, nil),
		kindOf("node.k8s.io/v1", "RuntimeClass", false, nil),
		kindOf("v1", "ServiceAccount", true, nil),
		kindOf("v1", "LimitRange", true, nil),
		kindOf("v1", "ResourceQuota", true, nil),
		kindOf("storage.k8s.io/v1", "StorageClass", false, nil),
		kindOf("v1", "PersistentVolume", false, nil),
		kindOf("v1", "PersistentVolumeClaim", true, nil),
		kindOf(KWOK+"/v1alpha1", "KWOKNodeClass", false, nil),
		kindOf("karpenter.sh/v1alpha1", "NodeOverlay", false, nil),
		kindOf("karpenter.sh/v1", "NodePool", false, nil),
		kindOf("policy/v1", "PodDisruptionBudget", true, nil),
		kindOf("sawhorse.test/v1alpha1", "Fault", false, nil),
		kindOf("v1", "PodTemplate", true, []string{"template"}),
		kindOf("apps/v1", "DaemonSet", true, template),
		kindOf("apps/v1", "Deployment", true, template),
		kindOf("apps/v1", "StatefulSet", true, template),
		kindOf("apps/v1", "ReplicaSet", true, template),
		kindOf("v1", "ReplicationController", true, template),
		kindOf("batch/v1", "Job", true, template),
		kindOf("batch/v1", "CronJob", true, []string{"spec", "jobTemplate", "spec", "template"}),
		kindOf("v1", "Pod", true, []string{}),
		kindOf("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", true, nil),
	}
)

// rank is the index of an object's kind, whatever its version, or -1.
func rank(object *unstructured.Unstructured) int {
	return slices.IndexFunc(kinds, func(k kind) bool { return k.GroupKind() == object.GroupVersionKind().GroupKind() })
}

// blank returns an object of one of the kinds, with nothing but its name.
func blank(kindName, namespace, name string) *unstructured.Unstructured {
	k, _ := lo.Find(kinds, func(k kind) bool { return k.Kind == kindName })
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// NameOf is how notes and reports name an object, as in "Deployment default/web".
func NameOf(kind, namespace, name string) string {
	return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/")
}

func nameOf(object *unstructured.Unstructured) string {
	return NameOf(object.GetKind(), object.GetNamespace(), object.GetName())
}
