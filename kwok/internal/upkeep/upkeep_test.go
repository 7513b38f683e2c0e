package upkeep

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

type noEvents struct{}

func (noEvents) Publish(...events.Event) {}

// setUp returns a controller and an instance in a pool of a cloud. Its NodeClaim and Node are named "a".
func setUp(cloud clouds.Cloud, capacityType string) (*Controller, *instance.Instance) {
	named := metav1.ObjectMeta{Name: "a", Finalizers: []string{karpv1.TerminationFinalizer}}
	inst := &instance.Instance{ObjectMeta: named, Spec: instance.Spec{NodeClaim: "a"}}
	inst.Labels = map[string]string{karpv1.NodePoolLabelKey: "pool", karpv1.CapacityTypeLabelKey: capacityType}
	lo.Must0(fault.AddToScheme(scheme.Scheme))
	api := fake.NewClientBuilder().WithObjects(&karpv1.NodeClaim{ObjectMeta: named}, &corev1.Node{ObjectMeta: named}).Build()
	return &Controller{
		Client: api, Faults: faults.NewStore(api, api), Recorder: noEvents{}, PriceList: pricelist.List{Pools: map[string]pricelist.Pool{"pool": {Cloud: cloud}}},
	}, inst
}

func TestANoticeIsHeardAsThePoolsProviderWould(t *testing.T) {
	for _, c := range []struct {
		cloud        clouds.Cloud
		capacityType string
		queue        bool
		want         []string
	}{
		{"", "spot", false, []string{"deleted"}},
		{clouds.AWS, "spot", false, nil},
		{clouds.AWS, "spot", true, []string{"avoided", "deleted"}},
		{clouds.AWS, "on-demand", false, []string{"deleted"}},
		{clouds.AutoMode, "spot", false, []string{"avoided", "deleted"}},
		{clouds.Azure, "spot", true, []string{"PreemptionScheduled=True"}},
	} {
		var done []string
		controller, inst := setUp(c.cloud, c.capacityType)
		controller.PriceList.InterruptionQueue = c.queue
		controller.AvoidOfferingOf = func(*instance.Instance) { done = append(done, "avoided") }
		inst.Status.ReclaimAt = new(metav1.Now())
		for range 2 {
			lo.Must(controller.sync(t.Context(), inst))
		}
		if lo.Must(loop.Find[karpv1.NodeClaim](t.Context(), controller.Client, "a")).DeletionTimestamp != nil {
			done = append(done, "deleted")
		}
		for _, condition := range lo.Must(loop.Find[corev1.Node](t.Context(), controller.Client, "a")).Status.Conditions {
			done = append(done, string(condition.Type)+"="+string(condition.Status))
		}
		NewWithT(t).Expect(done).To(Equal(c.want), "%+v", c)
	}
}

func TestOnlyAWSEndsADeadHostAndOnlyAfterThreeMinutes(t *testing.T) {
	for cloud, ends := range map[clouds.Cloud]bool{clouds.AWS: true, clouds.Azure: false, "": false} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			controller, inst := setUp(cloud, "on-demand")
			g.Expect(controller.Client.Create(t.Context(), &fault.Fault{
				ObjectMeta: metav1.ObjectMeta{Name: "dead", Finalizers: []string{"sawhorse.test/undo"}},
				Spec:       fault.Spec{Type: fault.HostFails}, Status: fault.Status{Picks: []fault.Pick{{Name: "a", At: metav1.NowMicro()}}},
			})).To(Succeed())
			after := func(wait time.Duration) *karpv1.NodeClaim {
				time.Sleep(wait)
				lo.Must(controller.sync(t.Context(), inst))
				return lo.Must(loop.Find[karpv1.NodeClaim](t.Context(), controller.Client, "a"))
			}
			g.Expect(after(3*time.Minute - time.Second).DeletionTimestamp).To(BeNil())
			claim := after(time.Second)
			g.Expect(claim.DeletionTimestamp != nil).To(Equal(ends), string(cloud))
			forcedNow := claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey] == time.Now().UTC().Format(time.RFC3339)
			g.Expect(forcedNow).To(Equal(ends), string(cloud))
		})
	}
}
