package fleet

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// podless are the API groups, and kinds of other groups, that are known to make no pods. Any other may.
var podless = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "secrets-store.csi.x-k8s.io",
	"karpenter.sh", clouds.AWSGroup, clouds.AzureGroup, "elbv2.k8s.aws", "vpcresources.k8s.aws", "crd.k8s.amazonaws.com", "cert-manager.io", "external-secrets.io",
	"bitnami.com", "kyverno.io", "cilium.io", "projectcalico.org", "traefik.io", "networking.istio.io", "security.istio.io", "source.toolkit.fluxcd.io",
	"HTTPRoute.gateway.networking.k8s.io", "GRPCRoute.gateway.networking.k8s.io", "GatewayClass.gateway.networking.k8s.io",
	"ServiceMonitor.monitoring.coreos.com", "PodMonitor.monitoring.coreos.com", "PrometheusRule.monitoring.coreos.com",
	"TriggerAuthentication.keda.sh", "ClusterTriggerAuthentication.keda.sh", "AppProject.argoproj.io", "Ingress.extensions", "PodSecurityPolicy.policy",
	"Scenario.sawhorse.test",
}

// mayMakePods is for a kind that is not simulated.
func mayMakePods(d manifest.Document) bool {
	kind := d.GroupVersionKind().GroupKind()
	builtIn := lo.SomeBy(scheme.Scheme.PrioritizedVersionsForGroup(kind.Group), func(version schema.GroupVersion) bool {
		return scheme.Scheme.Recognizes(version.WithKind(kind.Kind))
	})
	hasPods := valueAt(d.Object, "spec", "template", "spec", "containers") != nil
	return hasPods || !builtIn && !slices.Contains(podless, kind.Group) && !slices.Contains(podless, kind.String())
}

// warnOfUnknownKinds has a warning for each kind, so that a long list of one does not hide another.
func (a *adapter) warnOfUnknownKinds() {
	for _, alike := range lo.PartitionBy(lo.Uniq(slices.Sorted(slices.Values(a.unknown))), func(name string) string { return strings.Fields(name)[0] }) {
		a.notes.Warnings.Add("%s may make pods, but is not simulated, so the answer lacks them; add a Deployment or a StatefulSet with pods like them", some(alike))
	}
}

// controllerLabels are those that controllers add to pods, with values that no file tells.
var controllerLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
	batchv1.JobNameLabel, "job-name",
}

// warnOfIdleBudgets names the PodDisruptionBudgets that protect nothing. Pods that are left out count as selected.
func (a *adapter) warnOfIdleBudgets() {
	for _, object := range slices.Concat(a.Batches...) {
		budget, ok := object.typed.(*policyv1.PodDisruptionBudget)
		if !ok {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil { // which the cluster will refuse
			continue
		}
		requirements, selects := selector.Requirements()
		requirements = lo.Reject(requirements, func(r labels.Requirement, _ int) bool { return slices.Contains(controllerLabels, r.Key()) })
		if !selects {
			a.notes.Warnings.Add("%s (%s) selects no pod, since it has no selector", object, object.Place)
		} else if !lo.SomeBy(a.podLabels[budget.Namespace], func(set labels.Set) bool { return labels.NewSelector().Add(requirements...).Matches(set) }) {
			a.notes.Warnings.Add("%s (%s) selects no pod, and so protects nothing: no pod that is simulated in its namespace matches %q", object, object.Place, selector)
		}
	}
}

func (a *adapter) notePodLabels(namespace string, pod fields) {
	set, _, _ := unstructured.NestedStringMap(pod, "metadata", "labels")
	a.podLabels[namespace] = append(a.podLabels[namespace], set)
}
