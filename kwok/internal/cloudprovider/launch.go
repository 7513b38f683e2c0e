package cloudprovider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

// Create implements CloudProvider. It launches the cheapest offering that fits, and tries no other if that is refused.
// A second call for one NodeClaim returns the instance of the first.
func (p *Provider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	c := p.callAbout(ctx, fault.Create, claim)
	var planned launch
	// Uncached, since a NodeClass that is merely new must not cost the NodeClaim its life.
	class, planErr := nodeClass(ctx, p.API, claim.Spec.NodeClassRef)
	reserves := class != nil && class.Annotations[names.Reservations] != ""
	if reserves {
		p.reserving.Lock()
	}
	// The plan comes first, so that a fault's selector can match the labels of the offering.
	if planErr == nil {
		planned, planErr = p.plan(ctx, claim, class)
	}
	if planErr == nil {
		c.subject.Labels = planned.instance.Labels
	}
	err := p.attempt(ctx, c, func() error {
		if planErr != nil {
			return planErr
		}
		return p.execute(ctx, c, planned)
	})
	if reserves {
		p.reserving.Unlock()
	}
	if err := p.answer(ctx, c, err); err != nil {
		return nil, err
	}
	return describe(planned.instance), nil
}

// launch is what a Create comes to. It has no offering if the instance exists already.
type launch struct {
	instance     *instance.Instance
	instanceType *karpenter.InstanceType
	offering     *karpenter.Offering
}

func (p *Provider) plan(ctx context.Context, claim *karpv1.NodeClaim, class *kwokv1.KWOKNodeClass) (launch, error) {
	if existing, err := loop.Find[instance.Instance](ctx, p.API, instance.NameFor(claim)); existing != nil || err != nil {
		return launch{instance: existing}, err
	}
	if class == nil {
		return launch{}, karpenter.NewInsufficientCapacityError(fmt.Errorf("there is no KWOKNodeClass %q", claim.Spec.NodeClassRef.Name))
	}
	if err := p.checkReady(class); err != nil {
		return launch{}, karpenter.NewNodeClassNotReadyError(err)
	}
	pool := claim.Labels[karpv1.NodePoolLabelKey]
	offered, err := p.offer(ctx, p.API, pool, class)
	if err == nil && p.Overlay != nil && pool != "" {
		offered, err = p.Overlay(pool, offered)
	}
	if err != nil {
		return launch{}, err
	}
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	best, found := cheapest(offered, requirements, claim.Spec.Resources.Requests)
	if !found {
		return launch{}, karpenter.NewInsufficientCapacityError(errors.New("no available offering meets the NodeClaim's requirements and requests"))
	}
	best.instance = newInstance(claim, class, best, requirements)
	return best, nil
}

// cheapest breaks ties by name and then by zone, so that the same NodeClaim always gets the same offering.
func cheapest(offered []*karpenter.InstanceType, requirements scheduling.Requirements, requests corev1.ResourceList) (launch, bool) {
	var fitting []launch
	for _, t := range offered {
		if !requirements.IsCompatible(t.Requirements, scheduling.AllowUndefinedWellKnownLabels) || !resources.Fits(requests, t.Allocatable()) {
			continue
		}
		for _, offering := range t.Offerings.Launchable().Compatible(requirements) {
			fitting = append(fitting, launch{instanceType: t, offering: offering})
		}
	}
	if len(fitting) == 0 {
		return launch{}, false
	}
	return slices.MinFunc(fitting, func(a, b launch) int {
		return cmp.Or(cmp.Compare(a.offering.Price, b.offering.Price), cmp.Compare(a.instanceType.Name, b.instanceType.Name),
			cmp.Compare(a.offering.Zone(), b.offering.Zone()))
	}), true
}

func (p *Provider) execute(ctx context.Context, c *call, planned launch) error {
	if planned.offering != nil {
		shortage, err := p.strike(ctx, c, fault.InsufficientCapacity, func(spec fault.Spec) bool {
			return selects(spec.Offerings, planned.instanceType, planned.offering)
		})
		if err != nil {
			return err
		}
		if shortage != nil {
			if shortage.Spec.Remembered {
				p.refusals.note(shortage, planned.instance.NodePool())
			}
			return karpenter.NewInsufficientCapacityError(injected(fmt.Sprintf("the cloud has no %s %s in %s",
				planned.offering.CapacityType(), planned.instanceType.Name, planned.offering.Zone()), shortage))
		}
		if err := p.API.Create(ctx, planned.instance); err != nil {
			return fmt.Errorf("launching an instance: %w", err)
		}
	}
	c.subject.Instance = planned.instance.ProviderID()
	lost, err := p.strike(ctx, c, fault.LostCreateReply, nil)
	if lost != nil {
		return injected("the cloud's reply was lost", lost)
	}
	return err
}

func newInstance(claim *karpv1.NodeClaim, class *kwokv1.KWOKNodeClass, choice launch, requirements scheduling.Requirements) *instance.Instance {
	name := instance.NameFor(claim)
	labels := lo.Assign(resolveLabels(choice, requirements), claim.Labels)

	nodeLabels := lo.PickBy(labels, func(key, _ string) bool { return kubeletMaySet(key) })
	nodeLabels[corev1.LabelHostname] = name
	for beta, stable := range karpv1.NormalizedLabels {
		if value, ok := labels[stable]; ok {
			nodeLabels[beta] = value
		}
	}
	if class.Annotations[names.SkipTaintSync] == "true" {
		nodeLabels[karpv1.NodeDoNotSyncTaintsLabelKey] = "true"
	}
	return &instance.Instance{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Finalizers: []string{instance.Finalizer}},
		Spec: instance.Spec{
			NodeClaim: claim.Name, NodeClaimUID: claim.UID, Image: imageOf(class),
			LaunchedAt: metav1.NowMicro(), RegistrationDelay: class.Spec.NodeRegistrationDelay,
			NodeLabels: nodeLabels, StartupTaints: slices.Clone(claim.Spec.StartupTaints),
			// The API's answer is decoded into these, so they must not be the catalogue's own.
			Capacity: choice.instanceType.Capacity.DeepCopy(), Allocatable: choice.instanceType.Allocatable().DeepCopy(),
		},
	}
}

// resolveLabels gives a value to every label for which the NodeClaim, the type and the offering together list some.
func resolveLabels(choice launch, wanted scheduling.Requirements) map[string]string {
	all := scheduling.NewRequirements(slices.Concat(wanted.Values(), choice.instanceType.Requirements.Values(), choice.offering.Requirements.Values())...)
	labels := map[string]string{kwokv1.NodeViewerLabelKey: fmt.Sprintf("%f", choice.offering.Price)}
	for key, requirement := range all {
		if requirement.Operator() == corev1.NodeSelectorOpIn && key != corev1.LabelHostname {
			labels[key] = slices.Min(requirement.Values())
		}
	}
	return labels
}

// kubeletMaySet leaves out the labels of Kubernetes' own domains that a real kubelet is not allowed to give its Node.
// Karpenter adds those when it registers the Node.
func kubeletMaySet(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	reserved := qualified && (under("kubernetes.io") || under("k8s.io"))
	return !reserved || karpv1.WellKnownLabels.Has(key) || under("node.kubernetes.io") || under("kubelet.kubernetes.io")
}
