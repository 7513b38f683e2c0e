package clustertest

import (
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
)

func (s *fixture) hasInstance(providerID string) bool {
	return lo.Must(s.cloud.Instances.HasInstance(s.t.Context(), &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}}))
}

func instances(s *fixture) {
	m := s.launch(func(claim *karpv1.NodeClaim) {
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}
	})
	s.initialized(m)
	s.Expect(m.node.Labels).To(And(
		HaveKeyWithValue(corev1.LabelInstanceTypeStable, s.cloud.Sizes.Small), HaveKeyWithValue(corev1.LabelInstanceType, s.cloud.Sizes.Small),
		HaveKeyWithValue(corev1.LabelFailureDomainBetaZone, s.cloud.Zones[0]), HaveKeyWithValue(s.cloud.Details.ZoneAlias, s.cloud.Details.ZoneAliases[0]),
	))
	s.Expect(m.node.Status.Capacity.Cpu().String()).To(Equal("2"))
	s.Expect(m.condition(corev1.NodeReady).LastTransitionTime.Time).To(BeTemporally(">", m.node.CreationTimestamp.Time))
	s.Expect(s.calls(fault.Create, m)).To(HaveExactElements(provider.OK))
	s.Expect(s.hasInstance(m.node.Spec.ProviderID)).To(BeTrue())
	s.Expect(s.hasInstance("aws:///" + m.node.Name)).To(BeFalse())

	s.delete(m.claim)
	s.untilGone(20*time.Second, m.claim)
	s.Expect(s.exists(m.node) || s.hasInstance(m.node.Spec.ProviderID)).To(BeFalse())
	s.Expect(s.answers(fault.Delete, m)).To(HaveExactElements(provider.OK, provider.NotFound))

	// With Karpenter down, nobody else tidies up: a deleted Node stays deleted, and an unregistered one goes with its instance.
	deleted, stray := s.launch(), s.launch()
	s.until(time.Second, deleted.instance, func() bool { return true })
	s.until(time.Second, stray.instance, func() bool { return true })
	s.Expect(s.Kill(s.t.Context())).To(Succeed())
	for _, m := range []machine{deleted, stray} {
		s.until(10*time.Second, m.node, m.has(corev1.NodeReady, corev1.ConditionTrue))
	}
	s.Expect(stray.node.Spec.Taints).To(ContainElement(karpv1.UnregisteredNoExecuteTaint))
	s.delete(deleted.node)
	s.delete(stray.instance)
	s.Skip(s.t, 20*time.Second)
	s.Expect(s.exists(deleted.node) || s.exists(stray.node)).To(BeFalse())
	s.Expect(s.exists(deleted.instance)).To(BeTrue())
	s.Expect(s.Start(s.t.Context(), settings)).To(Succeed())
}

func deniedRegistration(s *fixture) {
	policy := &admissionv1.ValidatingAdmissionPolicy{Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{fixtureLabel: s.name}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "false"}},
	}}
	s.create(policy)
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	s.create(binding)
	s.Skip(s.t, 3*time.Second)
	m := s.launch()
	s.Skip(s.t, 30*time.Second)
	s.until(0, m.instance, func() bool { return m.instance.State() == instance.Running && !s.exists(m.node) })
	s.delete(binding)
	s.initialized(m)
}

func bootFaults(s *fixture) {
	gpu := s.cloud.Details.ExtendedResource
	lifted := corev1.Taint{Key: "startup.sawhorse.test/agent", Effect: corev1.TaintEffectNoSchedule}
	foreign := corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}
	wantsAll := func(claim *karpv1.NodeClaim) {
		claim.Spec.StartupTaints = []corev1.Taint{lifted}
		claim.Spec.Resources.Requests = corev1.ResourceList{gpu: resource.MustParse("1")}
	}
	for _, test := range []struct {
		spec              fault.Spec
		condition, reason string
	}{
		{fault.Spec{Type: fault.NeverRegisters}, karpv1.ConditionTypeRegistered, "NodeNotFound"},
		{fault.Spec{Type: fault.RegistersLate, Delay: lasting(time.Hour)}, karpv1.ConditionTypeRegistered, "NodeNotFound"},
		{fault.Spec{Type: fault.NeverReady}, karpv1.ConditionTypeInitialized, "NodeNotReady"},
		{fault.Spec{Type: fault.KeepsStartupTaint, Taint: &foreign}, karpv1.ConditionTypeInitialized, "StartupTaintsExist"},
		{fault.Spec{Type: fault.MissingResource, Resource: gpu}, karpv1.ConditionTypeInitialized, "ResourceNotRegistered"},
	} {
		test.spec.Count = 2
		f := s.inject(test.spec)
		machines := lo.Times(4, func(int) machine { return s.launch(wantsAll) })
		s.Skip(s.t, 20*time.Second)
		held := lo.Filter(machines, func(m machine, _ int) bool { return s.exists(m.claim) && !m.is(karpv1.ConditionTypeInitialized)() })
		s.Expect(held).To(HaveLen(2), "%s", test.spec.Type)
		s.Expect(s.exists(f)).To(BeTrue())
		s.Expect(f.Status.Hits).To(ConsistOf(HaveField("NodeClaim", held[0].claim.Name), HaveField("NodeClaim", held[1].claim.Name)))
		s.Expect(held[0].claim.StatusConditions().Get(test.condition).Reason).To(Equal(test.reason))
		s.lift(f)
		s.initialized(held...)
		s.Expect(held[0].node.Spec.Taints).To(BeEmpty())
		for _, m := range machines {
			s.delete(m.claim)
		}
	}

	s.inject(fault.Spec{Type: fault.RegistersLate, Delay: lasting(20 * time.Second)})
	m := s.launch(func(claim *karpv1.NodeClaim) { claim.Spec.StartupTaints = []corev1.Taint{foreign} })
	s.Expect(s.until(25*time.Second, m.node, func() bool { return true })).To(BeNumerically(">=", 19*time.Second))
	s.Skip(s.t, 15*time.Second)
	s.until(0, m.node, m.has(corev1.NodeReady, corev1.ConditionTrue))
	s.Expect(m.node.Spec.Taints).To(ConsistOf(foreign))
}

func readinessTTL(s *fixture) {
	expired := s.cloud.Details.ReadinessTTLCondition
	stuck := s.inject(fault.Spec{Type: fault.NeverReady})
	withTTL := func(ttl string) machine {
		return s.launch(func(claim *karpv1.NodeClaim) {
			claim.Annotations = map[string]string{s.cloud.Details.ReadinessTTLAnnotation: ttl}
		})
	}
	m, negative := withTTL("20s"), withTTL("-20s")
	s.until(30*time.Second, m.node, m.has(expired, corev1.ConditionTrue))
	s.Expect(s.exists(m.claim) && s.exists(negative.node)).To(BeTrue())
	registered := m.claim.StatusConditions().Get(karpv1.ConditionTypeRegistered).LastTransitionTime
	s.Expect(m.condition(expired).LastTransitionTime.Sub(registered.Time)).To(BeElementOf(20*time.Second, 21*time.Second))
	s.Expect(negative.condition(expired)).To(BeZero())
	var events corev1.EventList
	s.Expect(s.Client.List(s.t.Context(), &events, client.MatchingFields{"reason": "InvalidReadinessTTL"})).To(Succeed())
	s.Expect(events.Items).To(ConsistOf(HaveField("InvolvedObject.Name", negative.claim.Name)))

	s.lift(stuck)
	s.until(15*time.Second, m.node, m.has(expired, corev1.ConditionFalse))
}
