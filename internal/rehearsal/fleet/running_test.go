package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// exported is a pool with one node, whose NodeClaim is not in the files, and another node that is not Karpenter's.
const exported = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}
---
apiVersion: v1
kind: Node
metadata: {name: a, creationTimestamp: "2027-01-01T00:00:00Z", labels: {karpenter.sh/nodepool: general}}
spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}, {key: karpenter.sh/disrupted, effect: NoSchedule}, {key: team, effect: NoSchedule}]}
status: {conditions: [{type: Ready, status: Unknown, lastHeartbeatTime: "2027-01-09T12:00:00Z"}]}
---
apiVersion: v1
kind: Node
metadata: {name: system}
status: {allocatable: {cpu: "2"}}
`

func adaptExport(more ...string) (*fleet.Fleet, *report.Notes) {
	notes, text := &report.Notes{}, strings.Join(append([]string{exported}, more...), "\n---\n")
	return lo.Must(fleet.Adapt([][]manifest.Document{lo.Must(manifest.Read("export.yaml", strings.NewReader(text)))}, notes)), notes
}

// exportedPod has an owner such as "apps/v1 ReplicaSet web-1".
func exportedPod(name, node, owner, labels, phase string) string {
	of := strings.Fields(owner)
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: default, labels: {%s}, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]}
spec: {nodeName: %q, containers: [{name: c, resources: {requests: {cpu: 500m}}}]}
status: {phase: %s}`, name, labels, of[0], of[1], of[2], node, phase)
}

func exportedOwner(apiVersion, kind, name, more string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: default%s}\nspec: {template: {spec: {containers: [{name: c}]}}}", apiVersion, kind, name, more)
}

func TestANodeBeginsHealthyAndAtItsAge(t *testing.T) {
	g := NewWithT(t)
	f, notes := adaptExport("apiVersion: karpenter.sh/v1\nkind: NodeClaim\nmetadata: {name: launching}")
	g.Expect(f.Running.SeenAt).To(BeTemporally("==", time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)))
	g.Expect(f.Running.Nodes).To(HaveExactElements(
		And(
			HaveField("Node.Spec.Taints", ConsistOf(HaveField("Key", "team"))),
			HaveField("Claim.CreationTimestamp.Time", BeTemporally("==", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))),
			HaveField("Claim.Spec.ExpireAfter.Duration", HaveValue(Equal(720*time.Hour))),
		),
		HaveField("Claim", BeNil()),
	))
	g.Expect(notes.Warnings).To(ContainElements(MatchRegexp("being launched.*: launching$"), MatchRegexp("not Ready.*: a$")))
	g.Expect(f.Workloads).To(BeEmpty(), "no pods are made up")
}

func TestEveryRunningPodHasAWorkloadThatWillAdoptIt(t *testing.T) {
	g := NewWithT(t)
	f, notes := adaptExport(
		exportedOwner("apps/v1", "Deployment", "web", ""), exportedPod("web-1-a", "a", "apps/v1 ReplicaSet web-1", "pod-template-hash: '1'", "Running"),
		exportedPod("web-1-b", "a", "apps/v1 ReplicaSet web-1", "pod-template-hash: '1'", "Failed"),
		exportedOwner("argoproj.io/v1alpha1", "Rollout", "api", ""), exportedPod("api-2-a", "a", "apps/v1 ReplicaSet api-2", "rollouts-pod-template-hash: '2'", "Running"),
		exportedOwner("batch/v1", "Job", "nightly-3", ", ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, controller: true}]"),
		exportedPod("nightly-3-a", "a", "batch/v1 Job nightly-3", "", "Running"),
		exportedPod("broker-0", "a", "example.com/v1 Broker broker", "", "Running"), exportedPod("broker-1", "", "example.com/v1 Broker broker", "", "Pending"),
		exportedPod("agent-a", "a", "apps/v1 DaemonSet agent", "", "Running"), exportedPod("agent-b", "system", "apps/v1 DaemonSet agent", "", "Running"),
	)
	g.Expect(lo.SliceToMap(f.Running.Pods, func(pod *corev1.Pod) (string, string) { return pod.Name, pod.Annotations[fleet.WorkloadAnnotation] })).To(Equal(map[string]string{
		"web-1-a": "Deployment default/web", "api-2-a": "Rollout default/api", "nightly-3-a": "Job default/nightly-3",
		"broker-0": "ReplicaSet default/broker", "agent-a": "DaemonSet default/agent",
	}))
	g.Expect(f.Workloads).To(ContainElement(And(HaveField("Name", "ReplicaSet default/broker"), HaveField("Replicas", 2))))
	g.Expect(f.Running.Nodes[1].Status.Allocatable.Cpu().String()).To(Equal("1500m"), "what the DaemonSet's pod leaves")
	g.Expect(notes.Warnings).To(ContainElement(MatchRegexp("other resources than their template.*Deployment default/web")))
}
