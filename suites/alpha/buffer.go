package alpha

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

const (
	// bufferRecheck is how often a CapacityBuffer prompts Karpenter to provision.
	bufferRecheck = 30 * time.Second

	resolved    = "ReadyForProvisioning"
	provisioned = "Provisioning"
)

// buffer is one of the sandbox's CapacityBuffers.
type buffer struct {
	sim    *framework.Sandbox
	object *autoscaling.CapacityBuffer
}

type bufferOption = func(*autoscaling.CapacityBufferSpec)

func replicas(count int32) bufferOption {
	return func(spec *autoscaling.CapacityBufferSpec) { spec.Replicas = &count }
}

func percentage(percent int32) bufferOption {
	return func(spec *autoscaling.CapacityBufferSpec) { spec.Percentage = &percent }
}

func cpuLimit(quantity string) bufferOption {
	return func(spec *autoscaling.CapacityBufferSpec) {
		spec.Limits = autoscaling.Limits{corev1.ResourceCPU: resource.MustParse(quantity)}
	}
}

// reference is a kind of object from which a buffer takes the shape of its pods.
type reference struct {
	variant, kind string
	// missing is the reason that Karpenter gives while there is no such object.
	missing string
	// draft returns such an object, which makes no pods itself.
	draft func(workload.Template) client.Object
}

var (
	viaTemplate = reference{"pod-template", "PodTemplate", "PodTemplateNotFound", func(t workload.Template) client.Object {
		return &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: t.Pod.Labels[workload.NameLabel]}, Template: t.Pod}
	}}
	viaDeployment = reference{"deployment", "Deployment", "ScalableRefNotFound", func(t workload.Template) client.Object {
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: t.Pod.Labels[workload.NameLabel]},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: t.Selector(), Template: t.Pod},
		}
	}}
	references = []reference{viaTemplate, viaDeployment}
)

func (r reference) create(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, options ...workload.Option) client.Object {
	GinkgoHelper()
	object := r.draft(sim.PodTemplate("spare", pool, options...))
	sim.Create(ctx, object)
	return object
}

// newBuffer makes a buffer that refers to a PodTemplate or a workload.
func newBuffer(ctx context.Context, sim *framework.Sandbox, shape client.Object, options ...bufferOption) buffer {
	GinkgoHelper()
	object := &autoscaling.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Name: sim.NewName("buffer")}}
	if kind := lo.Must(sim.Client.GroupVersionKindFor(shape)); kind.Group == appsv1.GroupName {
		object.Spec.ScalableRef = &autoscaling.ScalableRef{APIGroup: kind.Group, Kind: kind.Kind, Name: shape.GetName()}
	} else {
		object.Spec.PodTemplateRef = &autoscaling.LocalObjectRef{Name: shape.GetName()}
	}
	for _, option := range options {
		option(&object.Spec)
	}
	sim.Create(ctx, object)
	return buffer{sim, object}
}

// spareNodes makes a buffer of pods that each need a small node, and waits for those.
func spareNodes(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int32) (buffer, []history.Machine) {
	GinkgoHelper()
	spare := newBuffer(ctx, sim, viaTemplate.create(ctx, sim, pool, whole), replicas(count))
	return spare, spare.awaitFit(ctx, count, pool, int(count))
}

func (b buffer) get(ctx context.Context) (*autoscaling.CapacityBuffer, error) {
	current := &autoscaling.CapacityBuffer{}
	return current, b.sim.Client.Get(ctx, client.ObjectKeyFromObject(b.object), current)
}

func (b buffer) edit(ctx context.Context, option bufferOption) history.Moment {
	GinkgoHelper()
	return framework.Edit(ctx, b.sim, b.object, func(object *autoscaling.CapacityBuffer) { option(&object.Spec) })
}

// awaitFit expects the buffer to be of that many pods at once, and waits until they fit on exactly that many nodes.
func (b buffer) awaitFit(ctx context.Context, pods int32, pool *framework.Pool, nodes int) []history.Machine {
	GinkgoHelper()
	Eventually(ctx, b.get).Should(HaveField("Status.Replicas", HaveValue(Equal(pods))))
	steps.AwaitNodes(ctx, b.sim, pool, nodes)
	Eventually(ctx, b.get).Within(bufferRecheck + b.sim.Timeouts.React).Should(And(
		HaveCondition(resolved, metav1.ConditionTrue),
		HaveCondition(provisioned, metav1.ConditionTrue, "FitsExistingCapacity"),
		saying(fmt.Sprintf("All %d ", pods)),
	))
	Expect(pool.Machines()).To(HaveLen(nodes))
	return pool.Machines()
}

func saying(phrase string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring(phrase))))
}
