package cloudprovider

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

func setUp(t *testing.T, specs ...fault.Spec) (context.Context, *Provider) {
	lo.Must0(errors.Join(fault.AddToScheme(scheme.Scheme), instance.AddToScheme(scheme.Scheme)))
	objects := []client.Object{&kwokv1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}}}
	for _, spec := range specs {
		objects = append(objects, &fault.Fault{ObjectMeta: metav1.ObjectMeta{Name: string(spec.Type), Finalizers: []string{"sawhorse.test/undo"}}, Spec: spec})
	}
	api := fake.NewClientBuilder().WithObjects(objects...).WithStatusSubresource(&fault.Fault{}).Build()
	ctx := options.ToContext(kwokoptions.ToContext(t.Context(), &kwokoptions.Options{}), &options.Options{})
	return ctx, &Provider{Cache: api, API: api, Faults: faults.NewStore(api, api), InstanceTypes: lo.Must(Catalogue(ctx)), Log: io.Discard}
}

func newClaim(requests corev1.ResourceList) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "claim", UID: uuid.NewUUID()},
		Spec:       karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Name: "class"}, Resources: karpv1.ResourceRequirements{Requests: requests}},
	}
}

func TestLaunchTakesTheCheapestThatFits(t *testing.T) {
	g := NewWithT(t)
	ctx, p := setUp(t)
	for want, requests := range map[string]corev1.ResourceList{
		"c-1x-amd64-linux":   nil,
		"c-4x-amd64-linux":   {corev1.ResourceCPU: resource.MustParse("2")},
		"m-256x-amd64-linux": {corev1.ResourceMemory: resource.MustParse("2000Gi")},
		"g-16x-amd64-linux":  {names.GPU: resource.MustParse("2")},
	} {
		g.Expect(p.Create(ctx, newClaim(requests))).To(HaveField("Labels", HaveKeyWithValue(corev1.LabelInstanceTypeStable, want)))
	}
	_, err := p.Create(ctx, newClaim(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("999")}))
	g.Expect(err).To(Satisfy(karpenter.IsInsufficientCapacityError))

	gpus, plain := lo.FilterReject(p.InstanceTypes, func(t *karpenter.InstanceType, _ int) bool { return lo.HasKey(t.Capacity, names.GPU) })
	dearest := lo.Max(lo.Map(plain, func(t *karpenter.InstanceType, _ int) float64 { return t.Offerings.MostExpensive().Price }))
	g.Expect(gpus).To(HaveEach(HaveField("Offerings", HaveEach(HaveField("Price", BeNumerically(">", dearest))))))
}

func TestNodeGetsOnlyWhatAKubeletCouldGiveIt(t *testing.T) {
	g := NewWithT(t)
	ctx, p := setUp(t)
	claim := newClaim(nil)
	claim.Name = strings.Repeat("long-name.", 20) + "x"
	claim.Labels = map[string]string{"team": "a", "node.kubernetes.io/a": "a", "node-restriction.kubernetes.io/a": "a", "kops.k8s.io/a": "a"}
	lo.Must(p.Create(ctx, claim))
	inst := lo.Must(loop.Find[instance.Instance](ctx, p.API, instance.NameFor(claim)))
	g.Expect(lo.Intersect(lo.Keys(claim.Labels), lo.Keys(inst.Spec.NodeLabels))).To(ConsistOf("team", "node.kubernetes.io/a"))
	g.Expect(append(validation.IsValidLabelValue(inst.Name), validation.IsDNS1123Subdomain(inst.Name)...)).To(BeEmpty())
}

func TestOtherCloudsInstancesAreNotFound(t *testing.T) {
	ctx, p := setUp(t)
	claim := newClaim(nil)
	lo.Must(p.Create(ctx, claim))
	for _, id := range []string{"", "sawhorse://", "sawhorse://a/b", "kwok://" + instance.NameFor(claim), instance.NameFor(claim)} {
		claim.Status.ProviderID = id
		_, err := p.Get(ctx, id)
		NewWithT(t).Expect([]error{err, p.Delete(ctx, claim), p.Reboot(ctx, claim, "1")}).To(HaveEach(Satisfy(karpenter.IsNodeClaimNotFoundError)), id)
	}
}

func TestCreateFailsWithTheFaultsReason(t *testing.T) {
	ctx, p := setUp(t, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}, Reason: "Throttled"})
	_, err := p.Create(ctx, newClaim(nil))
	failure, _ := errors.AsType[*karpenter.CreateError](err)
	NewWithT(t).Expect(failure).To(HaveField("ConditionReason", "Throttled"))
}

func TestRefusalIsRememberedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		ctx, p := setUp(t, fault.Spec{Type: fault.InsufficientCapacity, Remembered: true, Offerings: fault.Offerings{Zones: []string{"test-zone-a"}}})
		zones := func() []string {
			return lo.UniqMap(lo.Must(p.GetInstanceTypes(ctx, &karpv1.NodePool{}))[0].Offerings.Available(), func(o *karpenter.Offering, _ int) string { return o.Zone() })
		}
		g.Expect(zones()).To(ContainElement("test-zone-a"))
		_, err := p.Create(ctx, newClaim(nil))
		g.Expect(err).To(Satisfy(karpenter.IsInsufficientCapacityError))
		time.Sleep(refusalMemory - time.Second)
		g.Expect(zones()).To(ConsistOf("test-zone-b", "test-zone-c", "test-zone-d"))
		time.Sleep(time.Second)
		g.Expect(zones()).To(ContainElement("test-zone-a"))
	})
}

func TestBadReservationsAreExplained(t *testing.T) {
	_, p := setUp(t)
	for text, complaint := range map[string]string{
		"[{id: a, size: big}]": "must list objects with id",
		"[{id: a b}]":          "valid label value",
		"[{id: a, instanceType: c-1x-amd64-linux, zone: mars, count: 1}]": `in zone "mars"`,
	} {
		class := &kwokv1.KWOKNodeClass{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{names.Reservations: text}}}
		NewWithT(t).Expect(p.checkReady(class)).To(MatchError(ContainSubstring(complaint)))
	}
}

func TestBadRegexIsRefusedBeforeLegacyRepairPanics(t *testing.T) {
	_, err := RepairPolicies([]provider.RepairPolicy{{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, ReasonRegex: "("}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("Ready=False has a bad reasonRegex")))
}
