package framework

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
	"github.com/karpenter-sawhorse/sawhorse/internal/tenant"
)

// lastChoice begins a sandbox's name on a shared cluster. Of the pools that have no weight, Karpenter tries last the one
// whose name sorts first.
const lastChoice = "0--"

// sharing is what a sandbox needs on a cluster that holds other people's objects.
type sharing struct {
	// domains keep its pools within the cluster's topology domains.
	domains requirement.Set
	names   tenant.Names
	// othersConsolidate says that somebody else's pool consolidates nodes that are not empty.
	othersConsolidate bool
	// owner is the Job that Kubernetes deletes at the deadline.
	owner    *metav1.OwnerReference
	deadline time.Time
	// nominations hold Karpenter's events about where pods are to run.
	nominations cache.Store
	// disturbance is why the spec is not judged, if somebody else's pod has had a part in it.
	disturbance string
}

// surveyTenants makes nothing, and skips a spec that is known by now to affect other people's pools.
func (s *Sandbox) surveyTenants(ctx context.Context, cluster client.WithWatch) tenant.Objects {
	if why := s.spec.Disruption(); why != "" {
		s.disrupts(why)
	}
	theirs, err := tenant.List(ctx, cluster)
	s.Expect(err).NotTo(gomega.HaveOccurred(), "looking at what else is on the cluster")
	for _, pool := range theirs.Pools.Items {
		s.shared.names.Add(pool.Name, lo.Without(pool.Spec.Template.Spec.Taints, s.taints()...))
		s.shared.othersConsolidate = s.shared.othersConsolidate || consolidates(&pool)
	}
	if !s.env.AllowDisruptive {
		s.shared.domains = theirs.Domains()
	}
	for _, need := range s.spec.Needs {
		switch need {
		case provider.ThreeZones:
			for _, zone := range s.Provider.Zones[:3] {
				s.skipUnlessInDomains(requirement.OfLabels(map[string]string{corev1.LabelTopologyZone: zone}))
			}
			s.keepZonesInDomains()
		case provider.Spot:
			s.skipUnlessInDomains(requirement.OfLabels(map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot}))
		case provider.Arm64:
			s.skipUnlessInDomains(requirement.OfLabels(map[string]string{corev1.LabelArchStable: karpv1.ArchitectureArm64}))
		}
	}

	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	ginkgo.DeferCleanup(stop)
	s.shared.nominations = s.watchNominations(watching, cluster)
	return theirs
}

func (s *Sandbox) keepZonesInDomains() {
	zones := s.Provider.Zones
	allowed := func(_ string, i int) bool {
		return i < len(zones) && s.shared.domains.Allows(corev1.LabelTopologyZone, zones[i])
	}
	s.Provider.Zones, s.Provider.Details.ZoneAliases = lo.Filter(zones, allowed), lo.Filter(s.Provider.Details.ZoneAliases, allowed)
}

// disrupts comes before a step that affects other people's pools, or that could not be bounded after a crash. Unless the user has
// allowed such steps it skips the spec, and so a spec that forgets to say that it is Disruptive does no harm.
func (s *Sandbox) disrupts(why string) {
	if s.env.Shared && !s.env.AllowDisruptive {
		s.skip("it " + why + ", which needs --allow-disruptive")
	}
}

// skipUnlessInDomains skips the spec if each of the alternatives would add a topology domain to the cluster.
func (s *Sandbox) skipUnlessInDomains(alternatives ...requirement.Set) {
	for _, domain := range s.shared.domains {
		if lo.EveryBy(alternatives, func(wanted requirement.Set) bool { return requirement.Set{domain}.Conflict(wanted) != "" }) {
			s.disrupts(fmt.Sprintf("would add a value of %s to those over which other people's pods spread", domain.Key))
		}
	}
}

// confineNew makes an object safe to create on a shared cluster, or refuses it.
func (s *Sandbox) confineNew(object client.Object) error {
	switch object := object.(type) {
	case *karpv1.NodePool:
		s.confinePool(object)
	case *karpv1.NodeClaim:
		object.Labels = outOfLoadBalancers(object.Labels)
		object.Spec.Requirements = s.inDomains(boundSize(object.Spec.Requirements, object.Spec.NodeClassRef), object.Labels)
		s.boundExpiry(&object.Spec.ExpireAfter)
	case *corev1.Node:
		object.Labels = outOfLoadBalancers(object.Labels)
	case *appsv1.StatefulSet: // whose volumes would otherwise outlive the deadline
		object.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
		}
	case *unstructured.Unstructured:
		if object.GetKind() == "NodePool" || object.GetKind() == "NodeClaim" {
			return fmt.Errorf("%s cannot be bounded as an Unstructured; use Karpenter's Go type", s.reference(object))
		}
	}
	if object.GetNamespace() == s.Name && s.shared.owner != nil {
		object.SetOwnerReferences(including(object.GetOwnerReferences(), *s.shared.owner))
	}
	return s.checkConfined(object)
}

// confinePool comes before every write of a pool on a shared cluster.
func (s *Sandbox) confinePool(pool *karpv1.NodePool) {
	template := &pool.Spec.Template
	template.Labels = outOfLoadBalancers(template.Labels)
	template.Spec.Requirements = s.inDomains(boundSize(template.Spec.Requirements, template.Spec.NodeClassRef), template.Labels)
	s.boundExpiry(&template.Spec.ExpireAfter)
	if pool.Spec.Weight != nil {
		s.disrupts("gives a NodePool a weight, and so has Karpenter prefer it to other people's")
	}
	// Karpenter consolidates the nodes of several pools in one command, and so replaces one of theirs with the savings from ours.
	if s.shared.othersConsolidate && consolidates(pool) {
		s.disrupts("consolidates nodes, and Karpenter would consolidate other people's along with them")
	}
	if pool.Spec.Replicas != nil {
		s.disrupts("has a static NodePool, whose nodes no deadline would end after a crash")
		return
	}
	s.boundGrowth(pool)
}

func consolidates(pool *karpv1.NodePool) bool {
	disruption := pool.Spec.Disruption
	return pool.Spec.Replicas == nil && disruption.ConsolidateAfter.Duration != nil && disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty
}

// outOfLoadBalancers uses another value than Karpenter's, so that a spec can still see Karpenter set the label.
func outOfLoadBalancers(labels map[string]string) map[string]string {
	return lo.Assign(labels, map[string]string{corev1.LabelNodeExcludeBalancers: "true"})
}

func (s *Sandbox) inDomains(requirements []karpv1.NodeSelectorRequirementWithMinValues, labels map[string]string) []karpv1.NodeSelectorRequirementWithMinValues {
	var pool karpv1.NodePool
	pool.Spec.Template.Labels, pool.Spec.Template.Spec.Requirements = labels, requirements
	s.skipUnlessInDomains(requirement.Of(&pool))
	for _, domain := range s.shared.domains {
		requirements = including(requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: domain.Key, Operator: domain.Operator, Values: slices.Clone(domain.Values)})
	}
	return requirements
}
