package snapshot

import (
	"bytes"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/installation"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const secret = "hunter2"

// planted returns the objects with secrets. The pod is also the template of every kind of workload.
func planted() []manifest.Document {
	text := lo.Must(os.ReadFile("testdata/secrets.yaml"))
	documents := lo.Must(manifest.Read("secrets.yaml", bytes.NewReader(text)))
	pod := find(documents, "Pod")
	for kind, path := range map[string]string{
		"apps/v1 Deployment": "", "apps/v1 StatefulSet": "", "apps/v1 DaemonSet": "", "apps/v1 ReplicaSet": "",
		"batch/v1 Job": "", "batch/v1 CronJob": "spec jobTemplate",
	} {
		workload := pod
		workload.Unstructured = &unstructured.Unstructured{Object: map[string]any{"apiVersion": strings.Fields(kind)[0], "kind": strings.Fields(kind)[1]}}
		workload.SetName("web")
		workload.Object["spec"] = map[string]any{"replicas": int64(1)}
		lo.Must0(unstructured.SetNestedMap(workload.Object, pod.Object, append(strings.Fields(path), "spec", "template")...))
		documents = append(documents, workload)
	}
	return documents
}

func find(documents []manifest.Document, kind string) manifest.Document {
	return lo.Must(lo.Find(documents, func(d manifest.Document) bool { return d.GetKind() == kind }))
}

func saved(documents []manifest.Document) (text string, read []manifest.Document) {
	r := &reader{counts: map[string]int{}}
	r.date.Store(new(find(documents, "Node").GetCreationTimestamp().Time))
	for _, d := range documents {
		lo.Must0(r.add(d.Unstructured))
	}
	return r.text.String(), lo.Must(manifest.Read("snapshot.yaml", strings.NewReader(r.text.String())))
}

func TestPlantedSecretsAreNotInTheFile(t *testing.T) {
	g, given := NewWithT(t), planted()
	for _, d := range given {
		g.Expect(d.MarshalJSON()).To(ContainSubstring(secret), d.GetKind())
	}
	text, read := saved(given)
	g.Expect(read).To(HaveLen(len(given)))
	g.Expect(text).NotTo(ContainSubstring(secret))
}

func TestOfACommandOnlyItsDurationIsKept(t *testing.T) {
	g := NewWithT(t)
	_, read := saved(planted())
	var pod corev1.Pod
	g.Expect(find(read, "Pod").Decode(&pod)).To(Succeed())
	g.Expect(pod.Annotations).To(Equal(map[string]string{"karpenter.sh/do-not-disrupt": "30m"}))
	g.Expect(pod.Spec.Containers).To(ConsistOf(And(
		HaveField("Command", []string{"sleep", "300"}),
		HaveField("Lifecycle.PreStop.Exec.Command", []string{"sleep", "20"}),
		HaveField("ReadinessProbe", &corev1.Probe{InitialDelaySeconds: 45}),
	)))
}

func TestKarpentersKnownSettingsAreKept(t *testing.T) {
	g := NewWithT(t)
	_, read := saved(planted())
	karpenter := installation.Read(read, &report.Notes{})
	g.Expect(karpenter.Release).To(Equal("1.15.2"))
	g.Expect(karpenter.Gates).To(And(HaveLen(1), HaveKeyWithValue("NodeRepair", HaveField("Value", "true"))))
	g.Expect(karpenter.Flags).To(And(
		HaveLen(2), HaveKeyWithValue("batch-max-duration", HaveField("Value", "30s")), HaveKeyWithValue("interruption-queue", HaveField("Value", Not(BeEmpty()))),
	))
}

func TestAnEditCountsOnlyIfItChangesWhatTheSnapshotHides(t *testing.T) {
	// versions returns the pool and the class of the snapshot, and those of an edit in which the secret has a new value.
	versions := func(value string) (before, after []*fleet.Object) {
		_, read := saved(planted())
		text := strings.ReplaceAll(string(lo.Must(os.ReadFile("testdata/secrets.yaml"))), secret, value)
		edit := lo.Must(manifest.Read("edit.yaml", strings.NewReader(text)))
		batches := lo.Must(fleet.Adapt([][]manifest.Document{read[:4], edit[:2]}, &report.Notes{})).Batches
		return lo.Filter(batches[0], func(o *fleet.Object, _ int) bool { return o.GetKind() == "KWOKNodeClass" || o.Pool != nil }), batches[1]
	}
	g := NewWithT(t)
	for value, same := range map[string]bool{secret: true, "hunter3": false} {
		before, after := versions(value)
		g.Expect(after).To(HaveLen(2))
		sameClass := after[0].GetAnnotations()["sawhorse.test/image"] == before[0].GetAnnotations()["sawhorse.test/image"]
		samePool := after[1].Pool.Hash() == before[1].Pool.Hash()
		g.Expect(sameClass).To(Equal(same), "the class")
		g.Expect(samePool).To(Equal(same), "the pool")
	}
}
