package kwok_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func TestManifestsAreValidAndGrantLittle(t *testing.T) {
	g := NewWithT(t)
	var deployments []string
	for _, manifest := range lo.Must(kwok.Manifests("example.invalid/image:1")) {
		object := lo.Must(scheme.Scheme.New(manifest.GroupVersionKind()))
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(manifest.Object, object, true)).To(Succeed())
		switch object := object.(type) {
		case *appsv1.Deployment:
			deployments = append(deployments, object.Namespace+"/"+object.Name)
			g.Expect(object.Spec.Template.Spec).To(And(
				HaveField("SecurityContext.RunAsNonRoot", HaveValue(BeTrue())),
				HaveField("Containers", ConsistOf(And(
					HaveField("Image", "example.invalid/image:1"),
					HaveField("SecurityContext.ReadOnlyRootFilesystem", HaveValue(BeTrue())))))))
		case *rbacv1.ClusterRole:
			for _, rule := range object.Rules {
				g.Expect(lo.Union(rule.APIGroups, rule.Resources, rule.Verbs)).NotTo(ContainElement(BeElementOf("*", "secrets", "leases")))
			}
		}
	}
	g.Expect(deployments).To(ConsistOf("kube-system/karpenter", "kube-system/sawhorse-cloud"))
}
