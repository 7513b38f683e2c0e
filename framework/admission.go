package framework

import (
	"context"
	"fmt"
	"strings"

	"github.com/onsi/gomega"
	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/internal/describe"
)

// BlockRegistration keeps the sandbox's NodeClaims from registering, and leaves alone those that already have.
// It works by admission policy, and so needs nothing of the provider. It returns once the policy is enforced,
// and lift returns once it no longer is. Clean-up lifts it too.
func (s *Sandbox) BlockRegistration(ctx context.Context) (lift func(context.Context)) {
	return s.enforce(ctx, denial{
		resource:   corev1.SchemeGroupVersion.WithResource("nodes"),
		operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		// A Node that joins without its NodeClaim's labels is recognisable only when Karpenter tries to register it.
		unless: fmt.Sprintf("oldObject != null && (!(%[1]q in object.metadata.?labels.orValue({})) || %[1]q in oldObject.metadata.?labels.orValue({}))",
			karpv1.NodeRegisteredLabelKey),
		message: "a Sawhorse spec keeps this Node from registering",
		probe: func(ctx context.Context) error {
			return s.Client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Name + "-probe", Labels: s.labels()}}, client.DryRunAll)
		},
	})
}

// FreezeNodeClass holds the Ready condition of one of the sandbox's NodeClasses at that status, for the reason Frozen,
// and lets nobody else write the NodeClass's status. It works like BlockRegistration. Lifting puts the conditions back.
func (s *Sandbox) FreezeNodeClass(ctx context.Context, class *unstructured.Unstructured, ready metav1.ConditionStatus) (lift func(context.Context)) {
	kind := class.GroupVersionKind()
	mapping, err := s.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	_, err = fetchOwn(ctx, s, class)
	s.Expect(err).NotTo(gomega.HaveOccurred())

	unfreeze := s.enforce(ctx, denial{
		resource:   mapping.Resource.GroupVersion().WithResource(mapping.Resource.Resource + "/status"),
		name:       class.GetName(),
		operations: []admissionv1.OperationType{admissionv1.Update},
		unless:     fmt.Sprintf("request.options.?fieldManager.orValue('') == %q", s.Name),
		message:    "a Sawhorse spec has frozen the status of this NodeClass",
		probe: func(ctx context.Context) error {
			return s.Client.Status().Patch(ctx, clone(class), client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
		},
	})

	// Only now can the conditions be read without somebody else changing them afterwards.
	current, err := fetchOwn(ctx, s, class)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	original, frozen := describe.Conditions(current), describe.Conditions(current)
	meta.SetStatusCondition(&frozen, metav1.Condition{
		Type: "Ready", Status: ready, Reason: "Frozen", Message: "Frozen by a Sawhorse spec",
		ObservedGeneration: current.GetGeneration(), LastTransitionTime: metav1.Now(),
	})
	s.writeConditions(ctx, class, frozen)

	return func(ctx context.Context) {
		unfreeze(ctx)
		s.writeConditions(ctx, class, original)
	}
}

func (s *Sandbox) writeConditions(ctx context.Context, class client.Object, conditions []metav1.Condition) {
	change := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"conditions": %s}}`, lo.Must(json.Marshal(conditions))))
	s.Expect(s.Client.Status().Patch(ctx, clone(class), change, client.FieldOwner(s.Name))).To(gomega.Succeed())
}

// denial is some writes to the sandbox's objects that the API server is to refuse.
type denial struct {
	resource schema.GroupVersionResource
	// name, if set, limits it to one object.
	name       string
	operations []admissionv1.OperationType
	// unless is a CEL expression that lets a write through.
	unless, message string
	// probe is a dry run of such a write. The API server takes a while to notice a policy, and says so in no other way.
	probe func(context.Context) error
}

func (s *Sandbox) enforce(ctx context.Context, d denial) (lift func(context.Context)) {
	name := s.NewName("policy")
	policy := &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{SandboxLabel: s.Name}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{
					ResourceNames: lo.Compact([]string{d.name}),
					RuleWithOperations: admissionv1.RuleWithOperations{Operations: d.operations, Rule: admissionv1.Rule{
						APIGroups: []string{d.resource.Group}, APIVersions: []string{d.resource.Version}, Resources: []string{d.resource.Resource},
					}},
				}},
			},
			Validations: []admissionv1.Validation{{Expression: d.unless, Message: d.message}},
		},
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
	// With the message too, a policy that refuses because it cannot be evaluated does not pass for enforced.
	refusal := gomega.MatchError(func(err error) bool {
		return strings.Contains(err.Error(), "'"+name+"'") && strings.Contains(err.Error(), d.message)
	}, "be a refusal by the policy "+name)
	refused := gomega.And(gomega.HaveOccurred(), refusal)

	s.Create(ctx, policy)
	s.Create(ctx, binding)
	s.Eventually(ctx, d.probe).Within(s.Timeouts.Provision).Should(refused, "the policy was never enforced")

	return func(ctx context.Context) {
		s.Delete(ctx, binding)
		s.Delete(ctx, policy)
		s.Eventually(ctx, d.probe).Within(s.Timeouts.Provision).Should(gomega.Succeed(), "the policy is still enforced")
	}
}
