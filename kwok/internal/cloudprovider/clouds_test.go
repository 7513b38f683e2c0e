package cloudprovider

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

// listedType is sold in the zones a and b.
func listedType(name, family string, cpus int64, prices map[string]float64) pricelist.Type {
	t := pricelist.Type{Name: name, Family: family, Node: clouds.Azure.Node(clouds.Machine{CPUs: cpus, MemoryMiB: 8192}, clouds.NodeClass{}, clouds.Sizing{})}
	for capacityType, price := range prices {
		t.Offerings = append(t.Offerings, pricelist.Offering{Zone: "a", CapacityType: capacityType, Price: price}, pricelist.Offering{Zone: "b", CapacityType: capacityType, Price: price})
	}
	return t
}

func onDemand(price float64) map[string]float64 { return map[string]float64{"on-demand": price} }

// sell offers the same types to the pools "one" and "two".
func sell(p *Provider, cloud clouds.Cloud, types ...pricelist.Type) {
	pool := pricelist.Pool{Cloud: cloud, Types: map[string][]pricelist.Type{"": types}}
	p.Listed = Listed(pricelist.List{Pools: map[string]pricelist.Pool{"one": pool, "two": pool}}, true)
}

func launchIn(ctx context.Context, p *Provider, pool string) string {
	claim := newClaim(nil)
	claim.Labels = map[string]string{karpv1.NodePoolLabelKey: pool}
	made, err := p.Create(ctx, claim)
	if karpenter.IsInsufficientCapacityError(err) {
		return "refused"
	}
	lo.Must0(err)
	return fmt.Sprint(made.Labels[corev1.LabelInstanceTypeStable], " ", made.Labels[corev1.LabelTopologyZone], " ", made.Labels[karpv1.CapacityTypeLabelKey])
}

func unavailableTo(ctx context.Context, p *Provider, pool string) (found []string) {
	for _, t := range lo.Must(p.GetInstanceTypes(ctx, &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: pool}})) {
		for _, o := range lo.Without(t.Offerings, t.Offerings.Available()...) {
			found = append(found, t.Name+" "+o.Zone())
		}
	}
	return found
}

func TestAWSLaunchesPastAShortageAndRemembersItForAllPools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		ctx, p := setUp(t, fault.Spec{Type: fault.InsufficientCapacity, Offerings: fault.Offerings{InstanceTypes: []string{"cheap"}}})
		sell(p, clouds.AWS, listedType("cheap", "", 2, onDemand(1)), listedType("dear", "", 2, onDemand(2)))
		g.Expect(launchIn(ctx, p, "one")).To(Equal("dear a on-demand"))
		time.Sleep(3*time.Minute - time.Second)
		g.Expect(unavailableTo(ctx, p, "two")).To(ConsistOf("cheap a", "cheap b"))
		time.Sleep(time.Second)
		g.Expect(unavailableTo(ctx, p, "two")).To(BeEmpty())
	})
}

func TestAWSAsksForOneCapacityTypeAndSixtyTypes(t *testing.T) {
	g := NewWithT(t)
	ctx, p := setUp(t, fault.Spec{Type: fault.InsufficientCapacity, Offerings: fault.Offerings{CapacityTypes: []string{"spot"}}})
	sell(p, clouds.AWS, lo.Times(61, func(i int) pricelist.Type {
		return listedType(fmt.Sprintf("t%02d", i), "", 2, map[string]float64{"spot": 1 + float64(i)/100, "on-demand": 2})
	})...)
	g.Expect(launchIn(ctx, p, "one")).To(Equal("refused"))
	g.Expect(unavailableTo(ctx, p, "one")).To(And(HaveLen(2*60), Not(ContainElement("t60 a"))))
	g.Expect(launchIn(ctx, p, "one")).To(Equal("refused"))
	g.Expect(launchIn(ctx, p, "one")).To(Equal("t00 a on-demand"))
}

func TestAWSPassesOverMetalAndDearSpot(t *testing.T) {
	ctx, p := setUp(t)
	sell(p, clouds.AWS, listedType("a.metal", "", 2, onDemand(1)), listedType("plain", "", 2, onDemand(2)), listedType("big", "", 2, map[string]float64{"spot": 3}))
	NewWithT(t).Expect(launchIn(ctx, p, "one")).To(Equal("plain a on-demand"))
}

func TestAShortageWithASelectorRefusesOnlyWhatItMatches(t *testing.T) {
	inZone := fault.Target{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: "a"}}}
	ctx, p := setUp(t, fault.Spec{Type: fault.InsufficientCapacity, Target: inZone})
	sell(p, clouds.AWS, listedType("only", "", 2, onDemand(1)))
	NewWithT(t).Expect(launchIn(ctx, p, "one")).To(Equal("only b on-demand"))
}

func TestAzureTriesOneSizeAndAvoidsItsLargerSiblingsForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		ctx, p := setUp(t, fault.Spec{Type: fault.InsufficientCapacity, Offerings: fault.Offerings{Zones: []string{"a"}}})
		sell(p, clouds.Azure, listedType("D4", "D", 4, onDemand(1)), listedType("D2", "D", 2, onDemand(2)), listedType("D8", "D", 8, onDemand(3)), listedType("E8", "E", 8, onDemand(4)))
		g.Expect(launchIn(ctx, p, "one")).To(Equal("refused"))
		g.Expect(launchIn(ctx, p, "one")).To(Equal("D4 b on-demand"))
		var all instance.InstanceList
		g.Expect(p.API.List(ctx, &all)).To(Succeed())
		g.Expect(all.Items).To(ConsistOf(HaveField("Spec", And(HaveField("NoticeSeconds", int32(30)), HaveField("VolumeLimit", int32(8))))))
		time.Sleep(time.Hour - time.Second)
		g.Expect(unavailableTo(ctx, p, "two")).To(ConsistOf("D4 a", "D8 a"))
		time.Sleep(time.Second)
		g.Expect(unavailableTo(ctx, p, "two")).To(BeEmpty())
	})
}

func TestAnEditedNodeClassGetsItsOwnTypes(t *testing.T) {
	g := NewWithT(t)
	ctx, p := setUp(t)
	p.Listed = Listed(pricelist.List{Pools: map[string]pricelist.Pool{"one": {Types: map[string][]pricelist.Type{
		"": {listedType("before", "", 2, onDemand(1))}, "edited": {listedType("after", "", 2, onDemand(1))},
	}}}}, true)
	g.Expect(launchIn(ctx, p, "one")).To(HavePrefix("before"))
	class := lo.Must(loop.Find[kwokv1.KWOKNodeClass](ctx, p.API, "class"))
	class.Annotations = map[string]string{names.Image: "edited"}
	g.Expect(p.API.Update(ctx, class)).To(Succeed())
	g.Expect(launchIn(ctx, p, "one")).To(HavePrefix("after"))
}
