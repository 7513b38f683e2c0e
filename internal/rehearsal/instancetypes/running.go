package instancetypes

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// offerRunning sees to it that each running node's pool is offered that node's type, in its zone and at its capacity
// type. Karpenter would otherwise take the node for drifted, and could not tell what it costs.
func (c *Catalogue) offerRunning(f *fleet.Fleet) {
	for _, node := range f.Running.Nodes {
		if node.Claim == nil {
			continue
		}
		labels := node.Claim.Labels
		if id := labels[pricelist.ZoneIDLabel]; id != "" {
			c.ZoneIDs[labels[corev1.LabelTopologyZone]] = id
		}
		for _, p := range c.pools {
			if p.Name == labels[karpv1.NodePoolLabelKey] {
				c.offer(p, node.Claim)
			}
		}
	}
}

func (c *Catalogue) offer(p *pool, claim *karpv1.NodeClaim) {
	isIts := func(t pricelist.Type) bool { return t.Name == claim.Labels[corev1.LabelInstanceTypeStable] }
	if !slices.ContainsFunc(p.all, isIts) {
		c.Approximate = true
		c.notes.Substituted.Add("The instance type %s is in no list, so it has the size of its nodes and no real price", claim.Labels[corev1.LabelInstanceTypeStable])
		p.all = append(p.all, c.typeLike(claim))
	}
	t := &p.all[slices.IndexFunc(p.all, isIts)]
	zone, capacityType := claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey]
	// A reservation that is not known is full, and Karpenter accepts such a node as one on demand.
	if capacityType == karpv1.CapacityTypeReserved {
		capacityType = karpv1.CapacityTypeOnDemand
	}
	if !slices.ContainsFunc(t.Offerings, func(o pricelist.Offering) bool { return o.Zone == zone && o.CapacityType == capacityType }) {
		memory := claim.Status.Capacity.Memory().Value() >> 20
		elsewhere := lo.FindOrElse(t.Offerings, pricelist.Offering{Price: estimatedPrice(clouds.Machine{CPUs: claim.Status.Capacity.Cpu().Value(), MemoryMiB: memory})},
			func(o pricelist.Offering) bool { return o.CapacityType == capacityType })
		t.Offerings = append(slices.Clip(t.Offerings), pricelist.Offering{Zone: zone, CapacityType: capacityType, Price: elsewhere.Price})
	}
	if !slices.ContainsFunc(p.types, isIts) {
		p.types = append(p.types, *t)
	}
}

// typeLike returns the type of a NodeClaim, as far as that tells it, with no offerings.
func (c *Catalogue) typeLike(claim *karpv1.NodeClaim) pricelist.Type {
	labels := lo.PickByKeys(claim.Labels, append([]string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyRegion}, c.Labels...))
	return pricelist.Type{
		Name:   claim.Labels[corev1.LabelInstanceTypeStable],
		Labels: lo.MapValues(labels, func(value, _ string) []string { return []string{value} }),
		Node:   clouds.Node{Capacity: claim.Status.Capacity, Reserved: resources.Subtract(claim.Status.Capacity, claim.Status.Allocatable)},
	}
}

// Running returns the type of a running NodeClaim, and what it costs for an hour.
func (c *Catalogue) Running(claim *karpv1.NodeClaim) (pricelist.Type, float64) {
	p, _ := lo.Find(c.pools, func(p *pool) bool { return p.Name == claim.Labels[karpv1.NodePoolLabelKey] })
	t, _ := lo.Find(p.all, func(t pricelist.Type) bool { return t.Name == claim.Labels[corev1.LabelInstanceTypeStable] })
	prices := lo.FilterSliceToMap(t.Offerings, func(o pricelist.Offering) (string, float64, bool) {
		return o.CapacityType, o.Price, o.Zone == claim.Labels[corev1.LabelTopologyZone]
	})
	return t, lo.ValueOr(prices, claim.Labels[karpv1.CapacityTypeLabelKey], prices[karpv1.CapacityTypeOnDemand]*reservedDiscount)
}
