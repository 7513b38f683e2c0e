package framework

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

// disruptionAnnotations are for the spec to set, like all else that decides whether a node goes.
var disruptionAnnotations = []string{karpv1.DoNotDisruptAnnotationKey, karpv1.DoNotRepairAnnotationKey}

// Pool is one of the sandbox's NodePools.
type Pool struct {
	Name string

	sandbox *Sandbox
}

// NodeClass returns the NodeClass that the sandbox's pools use unless told otherwise.
func (s *Sandbox) NodeClass(ctx context.Context) *unstructured.Unstructured {
	if s.nodeClass == nil {
		s.nodeClass = s.NewNodeClass(ctx)
	}
	return s.nodeClass.DeepCopy()
}

// NewNodeClass makes another copy of the provider's NodeClass.
func (s *Sandbox) NewNodeClass(ctx context.Context, edits ...func(*unstructured.Unstructured)) *unstructured.Unstructured {
	original, err := s.Provider.NodeClass()
	s.Expect(err).NotTo(gomega.HaveOccurred(), "reading the provider's NodeClass")
	// The original may be a live object, whose identity, finalizers and status must stay behind.
	class := &unstructured.Unstructured{Object: lo.OmitByKeys(original.DeepCopy().Object, []string{"metadata", "status"})}
	class.SetName(s.NewName("class"))
	class.SetLabels(unmanaged(original.GetLabels()))
	class.SetAnnotations(unmanaged(original.GetAnnotations()))
	for _, edit := range edits {
		edit(class)
	}
	s.Create(ctx, class)
	return class
}

// NodePool makes a NodePool and waits until it is Ready.
func (s *Sandbox) NodePool(ctx context.Context, options ...nodepool.Option) *Pool {
	pool := s.UnreadyNodePool(ctx, options...)
	s.Eventually(ctx, pool.Get).Within(s.Timeouts.Provision).Should(match.HaveCondition("Ready", metav1.ConditionTrue))
	return pool
}

// UnreadyNodePool makes a NodePool and does not wait for it to be Ready, as it may never be.
func (s *Sandbox) UnreadyNodePool(ctx context.Context, options ...nodepool.Option) *Pool {
	draft := s.DraftNodePool(ctx, options...)
	s.Create(ctx, draft)
	return &Pool{Name: draft.Name, sandbox: s}
}

// DraftNodePool returns the NodePool that NodePool would make.
func (s *Sandbox) DraftNodePool(ctx context.Context, options ...nodepool.Option) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: s.NewName("pool")}}
	capacityType := nodepool.CapacityTypes(karpv1.CapacityTypeOnDemand)
	// Where the provider allows only spot, that will do for a spec that does not go by the prices of sizes.
	if !requirement.Of(s.Provider.NodePool).Allows(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand) && !slices.Contains(s.spec.Needs, provider.NamedSizes) {
		capacityType = nodepool.AllowAny(karpv1.CapacityTypeLabelKey)
	}
	s.shape(pool, slices.Concat([]nodepool.Option{
		nodepool.Class(s.NodeClass(ctx)),
		nodepool.Sizes(lo.Compact([]string{s.Provider.Sizes.Small})...),
		capacityType,
		nodepool.Allow(corev1.LabelOSStable, string(corev1.Linux)),
		nodepool.Budget("100%"),
	}, options))
	return pool
}

// shape applies the options, and then restores whatever the provider and the sandbox need in a template.
func (s *Sandbox) shape(pool *karpv1.NodePool, options []nodepool.Option) {
	for _, option := range options {
		option(pool)
	}
	s.skipUnlessAllowed(requirement.Of(pool))
	ours, theirs := &pool.Spec.Template, lo.FromPtr(s.Provider.NodePool.DeepCopy()).Spec.Template
	ours.Labels = lo.Assign(theirs.Labels, ours.Labels, s.labels())
	ours.Annotations = lo.Assign(lo.OmitByKeys(theirs.Annotations, disruptionAnnotations), ours.Annotations)
	ours.Spec.Requirements = including(ours.Spec.Requirements, theirs.Spec.Requirements...)
	ours.Spec.StartupTaints = including(ours.Spec.StartupTaints, theirs.Spec.StartupTaints...)
	ours.Spec.Taints = including(ours.Spec.Taints, s.taints()...)
}

// taints are on all the sandbox's nodes, and all its pods tolerate them.
func (s *Sandbox) taints() []corev1.Taint {
	return including(slices.Clone(lo.FromPtr(s.Provider.NodePool).Spec.Template.Spec.Taints),
		corev1.Taint{Key: SandboxLabel, Value: s.Name, Effect: corev1.TaintEffectNoSchedule})
}

func including[T any](list []T, wanted ...T) []T {
	for _, item := range wanted {
		if !slices.ContainsFunc(list, func(present T) bool { return reflect.DeepEqual(present, item) }) {
			list = append(list, item)
		}
	}
	return list
}

// NodeClaim makes a NodeClaim that belongs to no pool, and is otherwise like that of a default pool.
func (s *Sandbox) NodeClaim(ctx context.Context, edits ...func(*karpv1.NodeClaim)) history.Machine {
	claim := s.DraftNodePool(ctx).Spec.Template.ToNodeClaim()
	claim.Name = s.NewName("claim")
	for _, edit := range edits {
		edit(claim)
	}
	s.Create(ctx, claim)
	machine := s.History.Machine(claim.Name)
	s.Await(ctx, machine.Created, s.Timeouts.React)
	return machine
}

// Get is the last state of the NodePool, or nil before it is first seen.
func (p *Pool) Get() *karpv1.NodePool { return p.sandbox.History.NodePools().Named(p.Name).Last() }

// Edit applies options to the NodePool.
func (p *Pool) Edit(ctx context.Context, options ...nodepool.Option) history.Moment {
	return Edit(ctx, p.sandbox, &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: p.Name}},
		func(pool *karpv1.NodePool) { p.sandbox.shape(pool, options) })
}

// Drift changes the template in a way that matters to nothing but drift.
func (p *Pool) Drift(ctx context.Context) history.Moment {
	return p.Edit(ctx, nodepool.Annotation("sawhorse.test/revision", p.sandbox.numbered("revision")))
}

// Claims returns the changes of the pool's NodeClaims.
func (p *Pool) Claims() history.Changes[*karpv1.NodeClaim] {
	return p.sandbox.History.NodeClaims().Labelled(karpv1.NodePoolLabelKey, p.Name)
}

// Machines returns the pool's machines whose NodeClaim exists, oldest first.
func (p *Pool) Machines() []history.Machine {
	return p.sandbox.History.MachinesOf(p.Claims().Current())
}

// EverLaunched returns all machines that the pool ever had, oldest first.
func (p *Pool) EverLaunched() []history.Machine {
	return p.sandbox.History.MachinesOf(p.Claims().Ever())
}

// Nth waits until the pool has made that many NodeClaims in all, and returns the last of them. The first is 1.
func (p *Pool) Nth(ctx context.Context, n int, within time.Duration) history.Machine {
	count := func() int { return len(p.EverLaunched()) }
	p.sandbox.Eventually(ctx, count).Within(within).Should(gomega.BeNumerically(">=", n), "NodeClaims made by %s", p.Name)
	return p.EverLaunched()[n-1]
}
