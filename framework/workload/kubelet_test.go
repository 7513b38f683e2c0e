package workload_test

import (
	"cmp"
	"context"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
)

const controlPlane = "node-role.kubernetes.io/control-plane"

// bench is a namespace whose pods run on the real node of a Kind cluster.
type bench struct {
	*WithT
	t         *testing.T
	client    client.Client
	namespace string
}

// TestRealKubelet runs each kind of workload that the specs make. docs/providers.md has the command.
func TestRealKubelet(t *testing.T) {
	name := os.Getenv("SAWHORSE_KIND_CONTEXT")
	if name == "" {
		t.Skip("SAWHORSE_KIND_CONTEXT names no Kind cluster")
	}
	cluster := lo.Must(client.New(lo.Must(existing.Connect("", name)).Config, client.Options{}))
	for name, try := range map[string]func(bench){
		"controllers": controllers, "init containers": initContainers, "volumes": volumes, "host port": hostPort,
		"stops at once": stopsAtOnce, "slow to stop": slowToStop, "hurried": hurried, "finishes": finishes, "unremovable": unremovable,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bench{WithT: NewWithT(t), t: t, client: cluster}
			b.SetDefaultEventuallyTimeout(2 * time.Minute)
			b.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
			standard := "restricted"
			if name == "host port" {
				standard = "privileged"
			}
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "sawhorse-kubelet-", Labels: map[string]string{
				"pod-security.kubernetes.io/enforce": standard,
			}}}
			b.create(namespace)
			b.namespace = namespace.Name
			b.Eventually(b.get(&corev1.ServiceAccount{ObjectMeta: b.named("default")})).Should(Succeed())
			try(b)
		})
	}
}

func (b bench) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: b.namespace, Name: name}
}

func (b bench) create(object client.Object) {
	b.Expect(b.client.Create(b.t.Context(), object)).To(Succeed())
	b.t.Cleanup(func() { b.Expect(client.IgnoreNotFound(b.client.Delete(context.Background(), object))).To(Succeed()) })
}

func (b bench) get(object client.Object) func() error {
	return func() error { return b.client.Get(b.t.Context(), client.ObjectKeyFromObject(object), object) }
}

func template(name string, options ...workload.Option) workload.Template {
	options = append(options, workload.Select(controlPlane, ""), workload.Tolerate(controlPlane))
	return workload.New(name, append(options, workload.Image(cmp.Or(os.Getenv("SAWHORSE_KIND_IMAGE"), workload.Container("", "0").Image)))...)
}

func (b bench) pods(name string) []corev1.Pod {
	var list corev1.PodList
	b.Expect(b.client.List(b.t.Context(), &list, client.InNamespace(b.namespace), client.MatchingLabels{workload.NameLabel: name})).To(Succeed())
	return list.Items
}

// running waits for a pod that stays up in a real container.
func (b bench) running(name string) *corev1.Pod {
	serving := ConsistOf(And(
		Satisfy(func(pod corev1.Pod) bool { return history.Serving(&pod) }),
		HaveField("Status.ContainerStatuses", HaveEach(And(HaveField("ContainerID", HavePrefix("containerd://")), HaveField("RestartCount", BeZero())))),
	))
	b.Eventually(b.pods).WithArguments(name).Should(serving)
	b.Consistently(b.pods, 3*time.Second, time.Second).WithArguments(name).Should(serving)
	return &b.pods(name)[0]
}

func (b bench) run(options ...workload.Option) *corev1.Pod {
	t := template("pod", options...)
	t.Pod.Namespace, t.Pod.Name = b.namespace, "pod"
	b.create(&corev1.Pod{ObjectMeta: t.Pod.ObjectMeta, Spec: t.Pod.Spec})
	return b.running("pod")
}

// stop returns how long the pod took to go.
func (b bench) stop(pod *corev1.Pod, options ...client.DeleteOption) time.Duration {
	began := time.Now()
	b.Expect(b.client.Delete(b.t.Context(), pod, options...)).To(Succeed())
	b.Eventually(b.pods).WithArguments("pod").Should(BeEmpty())
	b.t.Log("it went in", time.Since(began).Round(time.Second/10))
	return time.Since(began)
}

func controllers(b bench) {
	web, db, daemon, old := template("web", workload.OnePerNode()), template("db"), template("daemon", workload.Critical()), template("old")
	b.create(&appsv1.Deployment{ObjectMeta: b.named("web"), Spec: appsv1.DeploymentSpec{Selector: web.Selector(), Template: web.Pod}})
	b.create(&appsv1.StatefulSet{ObjectMeta: b.named("db"), Spec: appsv1.StatefulSetSpec{Selector: db.Selector(), Template: db.Pod}})
	b.create(&appsv1.DaemonSet{ObjectMeta: b.named("daemon"), Spec: appsv1.DaemonSetSpec{Selector: daemon.Selector(), Template: daemon.Pod}})
	b.create(&corev1.ReplicationController{ObjectMeta: b.named("old"), Spec: corev1.ReplicationControllerSpec{Template: &old.Pod}})
	for _, name := range []string{"web", "db", "daemon", "old"} {
		b.running(name)
	}
}

func initContainers(b bench) {
	setUp, sidecar := workload.Container("set-up", "10m"), workload.Container("sidecar", "10m")
	setUp.Command, sidecar.RestartPolicy = []string{"/pause", "-v"}, new(corev1.ContainerRestartPolicyAlways)
	pod := b.run(workload.Request(corev1.ResourceMemory, "64Mi"), func(t *workload.Template) { t.Pod.Spec.InitContainers = []corev1.Container{sidecar, setUp} })
	b.Expect(pod.Status.InitContainerStatuses).To(HaveExactElements(HaveField("State.Running", Not(BeNil())), HaveField("State.Terminated.Reason", "Completed")))
}

func volumes(b bench) {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claimOfNewVolume := func(claim string) corev1.PersistentVolumeClaimSpec {
		name := b.namespace + "-" + claim
		b.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: b.namespace, Name: claim},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tmp/" + name, Type: new(corev1.HostPathDirectoryOrCreate)}},
		}})
		return corev1.PersistentVolumeClaimSpec{StorageClassName: new(""), VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}}
	}
	b.create(&corev1.PersistentVolumeClaim{ObjectMeta: b.named("data"), Spec: claimOfNewVolume("data")})
	ephemeral := &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimOfNewVolume("pod-scratch")}}
	b.run(func(t *workload.Template) {
		t.Pod.Spec.Volumes = []corev1.Volume{
			{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
			{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: ephemeral}},
		}
		t.Pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "scratch", MountPath: "/scratch"}}
	})
}

func hostPort(b bench) {
	b.run(func(t *workload.Template) {
		t.Pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 18001, HostPort: 18001}}
	})
}

func stopsAtOnce(b bench) {
	b.Expect(b.stop(b.run(workload.Grace(time.Minute)))).To(BeNumerically("<", 20*time.Second))
}

func slowToStop(b bench) {
	b.Expect(b.stop(b.run(workload.SlowToStop(25 * time.Second)))).To(And(BeNumerically(">=", 25*time.Second), BeNumerically("<", 45*time.Second)))
}

// hurried is what clean-up does to a pod that is slow to stop.
func hurried(b bench) {
	pod := b.run(workload.SlowToStop(10 * time.Minute))
	b.Expect(b.client.Delete(b.t.Context(), pod)).To(Succeed())
	b.Consistently(b.pods, 5*time.Second, time.Second).WithArguments("pod").Should(HaveLen(1))
	b.Expect(b.stop(pod, client.GracePeriodSeconds(0))).To(BeNumerically("<", 20*time.Second))
}

func finishes(b bench) {
	pod := b.run(workload.FinishAfter(40 * time.Second))
	b.Eventually(b.pods).WithArguments("pod").Should(ConsistOf(HaveField("Status.Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed))))
	b.t.Log("it ended after", time.Since(pod.Status.StartTime.Time).Round(time.Second))
	b.Expect(time.Since(pod.Status.StartTime.Time)).To(BeNumerically(">=", 40*time.Second))
}

func unremovable(b bench) {
	pod := b.run(workload.Unremovable())
	b.Expect(b.client.Delete(b.t.Context(), pod)).To(Succeed())
	b.Eventually(b.pods).WithArguments("pod").Should(ConsistOf(HaveField("Status.ContainerStatuses", HaveEach(HaveField("State.Running", BeNil())))))
	b.Expect(b.get(pod)()).To(Succeed())
	held := pod.DeepCopy()
	pod.Finalizers = nil
	b.Expect(b.client.Patch(b.t.Context(), pod, client.MergeFrom(held))).To(Succeed())
	b.Eventually(b.pods).WithArguments("pod").Should(BeEmpty())
}
