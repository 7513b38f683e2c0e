package framework

import (
	"context"
	"fmt"

	"github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// Workload is some pods of the sandbox, and what makes them.
type Workload struct {
	// Object is the Deployment, StatefulSet, DaemonSet or Pod, as it was created.
	Object client.Object

	sandbox  *Sandbox
	template workload.Template
}

// Deploy makes a Deployment and does not wait. Its pods run only on that pool or, with nil, on any node of the sandbox.
func (s *Sandbox) Deploy(ctx context.Context, pool *Pool, options ...workload.Option) *Workload {
	t := s.PodTemplate("web", pool, options...)
	return s.start(ctx, t, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &t.Replicas, Selector: t.Selector(), Template: t.Pod}})
}

// StatefulSet is Deploy for pods that keep their names, and are replaced only once they are gone.
func (s *Sandbox) StatefulSet(ctx context.Context, pool *Pool, options ...workload.Option) *Workload {
	t := s.PodTemplate("db", pool, options...)
	return s.start(ctx, t, &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
		Replicas: &t.Replicas, Selector: t.Selector(), Template: t.Pod,
		PodManagementPolicy: appsv1.ParallelPodManagement, VolumeClaimTemplates: t.VolumeClaims,
	}})
}

// DaemonSet is Deploy for a pod on each node.
func (s *Sandbox) DaemonSet(ctx context.Context, pool *Pool, options ...workload.Option) *Workload {
	t := s.PodTemplate("daemon", pool, options...)
	return s.start(ctx, t, &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Selector: t.Selector(), Template: t.Pod}})
}

// Pod is Deploy for one pod that nothing replaces.
func (s *Sandbox) Pod(ctx context.Context, pool *Pool, options ...workload.Option) *Workload {
	t := s.PodTemplate("pod", pool, options...)
	return s.start(ctx, t, &corev1.Pod{ObjectMeta: t.Pod.ObjectMeta, Spec: t.Pod.Spec})
}

// PodTemplate returns pods that are confined like those of Deploy, for other kinds of object. They are named after the role.
func (s *Sandbox) PodTemplate(role string, pool *Pool, options ...workload.Option) workload.Template {
	t := workload.New(s.numbered(role), options...)
	s.skipUnlessAllowed(placements(t.Pod.Spec)...)
	if s.Provider.WorkloadImage != "" {
		workload.Image(s.Provider.WorkloadImage)(&t)
	}
	workload.Select(SandboxLabel, s.Name)(&t)
	if pool != nil {
		workload.Select(karpv1.NodePoolLabelKey, pool.Name)(&t)
	}
	for _, taint := range s.taints() {
		t.Pod.Spec.Tolerations = append(t.Pod.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	return t
}

func (s *Sandbox) start(ctx context.Context, template workload.Template, object client.Object) *Workload {
	object.SetName(template.Pod.Labels[workload.NameLabel])
	s.Create(ctx, object)
	return &Workload{Object: object, sandbox: s, template: template}
}

// Selector matches its pods.
func (w *Workload) Selector() *metav1.LabelSelector { return w.template.Selector() }

// Changes returns the changes of all pods that it ever had.
func (w *Workload) Changes() history.Changes[*corev1.Pod] {
	return w.sandbox.History.Pods().Labelled(workload.NameLabel, w.Object.GetName())
}

// Pods returns its pods that exist, oldest first.
func (w *Workload) Pods() []*corev1.Pod { return w.Changes().Current() }

// Events returns Karpenter's events about its pods.
func (w *Workload) Events() history.Events {
	names := lo.Map(w.Changes().Ever(), func(pod *corev1.Pod, _ int) string { return pod.Name })
	return w.sandbox.History.Events().About(names...).FromKarpenter()
}

// Machines returns the machines that hold its pods, leaving out pods that are being deleted. The oldest is first.
func (w *Workload) Machines() []history.Machine {
	hosts := lo.FilterMap(w.Pods(), func(pod *corev1.Pod, _ int) (string, bool) {
		return pod.Spec.NodeName, history.Staying(pod) && pod.Spec.NodeName != ""
	})
	return lo.Filter(w.sandbox.History.Machines(), func(m history.Machine, _ int) bool { return lo.Contains(hosts, m.NodeName()) })
}

// AwaitReady waits until all its replicas are Ready on initialized nodes, and returns those. For a DaemonSet,
// give workload.Replicas the number of nodes.
func (w *Workload) AwaitReady(ctx context.Context) []history.Machine {
	w.sandbox.Eventually(ctx, w.Pods).Within(w.sandbox.Timeouts.Provision).Should(match.HaveReady(int(w.template.Replicas)))
	w.sandbox.Eventually(ctx, w.hostsWithoutMachine).Within(w.sandbox.Timeouts.Provision).Should(gomega.BeEmpty(), "Nodes that their NodeClaims do not name")
	machines := w.Machines()
	for _, machine := range machines {
		if machine.Gone().Happened() { // the pods of a Node that went undrained stay Ready until Kubernetes collects them
			w.sandbox.Eventually(ctx, w.Machines).Within(w.sandbox.Timeouts.Provision).ShouldNot(gomega.ContainElement(machine))
			return w.AwaitReady(ctx)
		}
		w.sandbox.Await(ctx, machine.Initialized, w.sandbox.Timeouts.Provision)
	}
	return machines
}

// hostsWithoutMachine are those of its Nodes that Machines would miss. Karpenter opens a Node to pods before it writes
// the status of the NodeClaim, and under load long before.
func (w *Workload) hostsWithoutMachine() []string {
	hosts := lo.Keyify(lo.Map(w.Pods(), func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName }))
	return lo.FilterMap(w.sandbox.History.Nodes().Current(), func(node *corev1.Node, _ int) (string, bool) {
		return node.Name, lo.HasKey(hosts, node.Name) && lo.SomeBy(node.OwnerReferences, func(owner metav1.OwnerReference) bool {
			claim := w.sandbox.History.Machine(owner.Name).Claim()
			return claim != nil && claim.Status.ProviderID == ""
		})
	})
}

// Scale sets the replicas of a Deployment or StatefulSet, and does not wait.
func (w *Workload) Scale(ctx context.Context, replicas int) history.Moment {
	workload.Replicas(replicas)(&w.template)
	return Edit(ctx, w.sandbox, w.Object, func(object client.Object) {
		switch object := object.(type) {
		case *appsv1.Deployment:
			object.Spec.Replicas = &w.template.Replicas
		case *appsv1.StatefulSet:
			object.Spec.Replicas = &w.template.Replicas
		default:
			w.sandbox.fail(fmt.Sprintf("a %T has no replicas", object))
		}
	})
}

// Protect makes a PodDisruptionBudget that keeps that many of its pods available, and waits until it is in force.
func (w *Workload) Protect(ctx context.Context, minAvailable int32) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: w.sandbox.numbered("pdb")},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.Selector(), MinAvailable: new(intstr.FromInt32(minAvailable))},
	}
	w.sandbox.Create(ctx, budget)
	w.sandbox.Await(ctx, func() history.Moment {
		return w.sandbox.History.PDBs().Named(budget.Name).First(budget.Name+" was in force",
			func(seen *policyv1.PodDisruptionBudget) bool { return seen.Status.ObservedGeneration > 0 })
	}, w.sandbox.Timeouts.React)
	return budget
}
