package clustertest

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
)

// settings turn repair off, so that Karpenter leaves the unhealthy nodes to the tests.
var settings = provider.Settings{FeatureGates: map[string]bool{"NodeRepair": false, "NodeOverlay": true, "StaticCapacity": true}}

func TestCloud(t *testing.T) {
	lo.Must0(fault.AddToScheme(scheme.Scheme))
	lo.Must0(instance.AddToScheme(scheme.Scheme))
	cluster := embeddedtest.Start(t, func(opts *embedded.Options) { opts.Settings = settings })

	for i, test := range []struct {
		name string
		body func(*fixture)
	}{
		{"admission", admission},
		{"instances", instances},
		{"denied registration", deniedRegistration},
		{"conditions", conditions},
		{"silence", silence},
		{"pods", pods},
		{"boot faults", bootFaults},
		{"API faults", apiFaults},
		{"controller down", controllerDown},
		{"instance faults", instanceFaults},
		{"reboots", reboots},
		{"node class", nodeClassSettings},
		{"pools", pools},
		{"volumes", volumes},
		{"readiness TTL", readinessTTL},
	} {
		t.Run(test.name, func(t *testing.T) { test.body(newFixture(t, cluster, fmt.Sprintf("fixture-%d", i))) })
	}
	for _, path := range []string{cluster.CloudLog(), cluster.ControllerLog()} {
		if log := string(lo.Must(os.ReadFile(path))); strings.Contains(log, "goroutine ") {
			t.Errorf("%s holds a stack trace", path)
		}
	}
}

const fixtureLabel = "sawhorse.test/fixture"

// fixture is one test's share of the cluster. What it makes is labelled with its name, and deleted afterwards.
type fixture struct {
	*WithT
	*embeddedtest.Cluster
	t     *testing.T
	name  string
	cloud provider.Provider
	class *unstructured.Unstructured
	made  []client.Object
}

func newFixture(t *testing.T, cluster *embeddedtest.Cluster, name string) *fixture {
	s := &fixture{WithT: NewWithT(t), Cluster: cluster, t: t, name: name}
	s.cloud = lo.Must(kwok.Provider(kwok.Options{Config: cluster.Config(), ControllerLog: cluster.ControllerLog()}))
	s.class = lo.Must(s.cloud.NodeClass())
	s.class.SetName(name)
	s.create(s.class)
	// Not t.Context, which has ended by then.
	t.Cleanup(func() {
		for _, object := range slices.Backward(s.made) {
			s.Expect(client.IgnoreNotFound(s.Client.Delete(context.Background(), object))).To(Succeed())
		}
		s.Expect(s.Cluster.Cluster.Skip(context.Background(), 15*time.Second)).To(Succeed())
	})
	return s
}

func (s *fixture) create(object client.Object) {
	s.t.Helper()
	if object.GetName() == "" {
		object.SetName(fmt.Sprintf("%s-%d", s.name, len(s.made)))
	}
	object.SetLabels(lo.Assign(object.GetLabels(), map[string]string{fixtureLabel: s.name}))
	s.Expect(s.Client.Create(s.t.Context(), object)).To(Succeed())
	s.made = append(s.made, object)
}

func (s *fixture) delete(object client.Object) {
	s.t.Helper()
	s.Expect(s.Client.Delete(s.t.Context(), object)).To(Succeed())
}

// exists also brings the object up to date.
func (s *fixture) exists(object client.Object) bool {
	s.t.Helper()
	key := client.ObjectKeyFromObject(object)
	fresh := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	fresh.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	if err := s.Client.Get(s.t.Context(), key, fresh); err != nil {
		s.Expect(client.IgnoreNotFound(err)).To(Succeed())
		return false
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(fresh).Elem())
	return true
}

func (s *fixture) edit(object client.Object, change func()) {
	s.t.Helper()
	s.Expect(s.exists(object)).To(BeTrue())
	before := object.DeepCopyObject().(client.Object)
	change()
	s.Expect(s.Client.Patch(s.t.Context(), object, client.MergeFrom(before))).To(Succeed())
}

// until passes time until an object exists and is as wanted, and returns how much that took.
func (s *fixture) until(within time.Duration, object client.Object, wanted func() bool) time.Duration {
	s.t.Helper()
	return s.Await(s.t, within, func() error {
		if !s.exists(object) {
			return fmt.Errorf("there is no %T %s", object, object.GetName())
		}
		return lo.Validate(wanted(), "not as wanted:\n%s", lo.Must(yaml.Marshal(object)))
	})
}

func (s *fixture) untilGone(within time.Duration, object client.Object) time.Duration {
	s.t.Helper()
	return s.Await(s.t, within, func() error {
		return lo.Validate(!s.exists(object), "still there:\n%s", lo.Must(yaml.Marshal(object)))
	})
}

// inject returns a fault that is in force on this fixture, or on the machines given.
func (s *fixture) inject(spec fault.Spec, on ...machine) *fault.Fault {
	s.t.Helper()
	spec.Target.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{fixtureLabel: s.name}}
	spec.Target.Nodes = lo.Map(on, func(m machine, _ int) string { return m.node.Name })
	f := &fault.Fault{Spec: spec}
	s.create(f)
	s.until(10*time.Second, f, func() bool { return f.Status.Phase != "" })
	return f
}

func (s *fixture) lift(f *fault.Fault) {
	s.t.Helper()
	s.delete(f)
	s.untilGone(10*time.Second, f)
}

// machine is a NodeClaim with the instance and the Node that it has, or will have.
type machine struct {
	claim    *karpv1.NodeClaim
	instance *instance.Instance
	node     *corev1.Node
}

func (s *fixture) classRef() *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: s.class.GroupVersionKind().Group, Kind: s.class.GetKind(), Name: s.class.GetName()}
}

func (s *fixture) launch(changes ...func(*karpv1.NodeClaim)) machine {
	s.t.Helper()
	claim := &karpv1.NodeClaim{Spec: karpv1.NodeClaimSpec{NodeClassRef: s.classRef(), Requirements: s.cloud.NodePool.DeepCopy().Spec.Template.Spec.Requirements}}
	for _, change := range changes {
		change(claim)
	}
	s.create(claim)
	return machineOf(claim)
}

func machineOf(claim *karpv1.NodeClaim) machine {
	named := metav1.ObjectMeta{Name: instance.NameFor(claim)}
	return machine{claim, &instance.Instance{ObjectMeta: named}, &corev1.Node{ObjectMeta: named}}
}

func (m machine) is(condition string) func() bool {
	return func() bool { return m.claim.StatusConditions().IsTrue(condition) }
}

func (m machine) condition(t corev1.NodeConditionType) corev1.NodeCondition {
	condition, _ := lo.Find(m.node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == t })
	return condition
}

func (m machine) has(t corev1.NodeConditionType, status corev1.ConditionStatus) func() bool {
	return func() bool { return m.condition(t).Status == status }
}

func (s *fixture) initialized(machines ...machine) {
	s.t.Helper()
	for _, m := range machines {
		s.until(30*time.Second, m.claim, m.is(karpv1.ConditionTypeInitialized))
		s.Expect(s.exists(m.node) && s.exists(m.instance)).To(BeTrue())
	}
}

// boot returns n initialized machines.
func (s *fixture) boot(n int) []machine {
	s.t.Helper()
	machines := lo.Times(n, func(int) machine { return s.launch() })
	s.initialized(machines...)
	return machines
}

// answers are the calls without repeats, which Karpenter makes whenever its cache lags behind its own last write.
func (s *fixture) answers(method fault.Method, m machine) []provider.Result {
	return slices.Compact(s.calls(method, m))
}

// calls returns the results of the calls of one method about a machine.
func (s *fixture) calls(method fault.Method, m machine) []provider.Result {
	return lo.FilterMap(lo.Must(s.cloud.Calls.Calls(s.t.Context())), func(call provider.Call, _ int) (provider.Result, bool) {
		return call.Result, call.Method == method && call.NodeClaim == m.claim.Name
	})
}

func (s *fixture) pod(node string, changes ...func(*corev1.Pod)) *corev1.Pod {
	s.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{
			NodeName: node, NodeSelector: map[string]string{fixtureLabel: s.name},
			Containers: []corev1.Container{{Name: "main", Image: "pause"}},
		},
	}
	for _, change := range changes {
		change(pod)
	}
	s.create(pod)
	return pod
}

func ready(pod *corev1.Pod) func() bool {
	return func() bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
}

func lasting(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
