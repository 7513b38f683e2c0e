package fleet_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

var pool = ft.Pool("default", ft.EC2)

// applied gives the JSON of each object of a batch, by its name.
func applied(batch []*fleet.Object) map[string]string {
	return lo.SliceToMap(batch, func(o *fleet.Object) (string, string) { return o.String(), string(lo.Must(json.Marshal(o.Object))) })
}

func adapt(g Gomega, texts ...string) (map[string]string, string) {
	var notes report.Notes
	f, err := ft.Adapt(&notes, strings.Join(texts, ""))
	g.Expect(err).NotTo(HaveOccurred())
	return applied(f.Batches[0]), notes.Text()
}

func TestAChartIsRunWithoutWhatOnlyARealClusterHas(t *testing.T) {
	g := NewWithT(t)
	objects, notes := adapt(g, string(lo.Must(os.ReadFile("testdata/chart.yaml"))))
	g.Expect(lo.Keys(objects)).To(ConsistOf(
		"KWOKNodeClass ec2nodeclass-cluster-name", "NodePool apps", "Namespace shop", "ServiceAccount shop/api", "ServiceAccount shop/default",
		"PriorityClass important", "RuntimeClass sandboxed", "Deployment shop/api", "DaemonSet shop/agent", "PodDisruptionBudget shop/api",
	))
	g.Expect(objects["NodePool apps"]).To(And(
		ContainSubstring(`"nodeClassRef":{"group":"karpenter.kwok.sh","kind":"KWOKNodeClass","name":"ec2nodeclass-cluster-name"}`),
		ContainSubstring(`"reasons":[]`), Not(ContainSubstring("namespace")),
	))
	g.Expect(objects["Deployment shop/api"]).To(And(ContainSubstring(`"replicas":3`), Not(MatchRegexp(`hunter2|\$|\{\{`))))
	for _, note := range []string{
		"EC2NodeClass cluster-name is simulated by", "PriorityClass important", "within the range of its HorizontalPodAutoscaler",
		"Helm's hooks: Job shop/migrate", "outside Karpenter: Deployment kube-system/karpenter (karpenter.sh/nodepool DoesNotExist)",
		"Service shop/api", "ValidatingWebhookConfiguration check", "not a manifest: standard input:1", "Startup taints lift",
	} {
		g.Expect(notes).To(ContainSubstring(note))
	}
}

func TestTheOrderOfDocumentsDoesNotMatter(t *testing.T) {
	g, documents := NewWithT(t), strings.Split(string(lo.Must(os.ReadFile("testdata/chart.yaml"))), "\n---\n")
	forwards, _ := adapt(g, strings.Join(documents, "\n---\n"))
	slices.Reverse(documents)
	backwards, _ := adapt(g, "\uFEFF"+strings.ReplaceAll(strings.Join(documents, "\n---\n"), "\n", "\r\n"))
	g.Expect(backwards).To(Equal(forwards))
}

func TestAnEditOfWhatIsTrimmedStillReplacesThings(t *testing.T) {
	g := NewWithT(t)
	version := func(ami, image string) string {
		return ft.Object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", "spec: {amiSelectorTerms: [{alias: "+ami+"}]}") +
			strings.Replace(ft.Deployment("web", "", ""), "image: app", "image: "+image, 1)
	}
	f, err := ft.Adapt(&report.Notes{}, pool+version("a", "v1"), version("a", "v1"), version("b", "v2"))
	g.Expect(err).NotTo(HaveOccurred())
	for _, name := range []string{"KWOKNodeClass ec2nodeclass-default", "Deployment default/web"} {
		g.Expect(applied(f.Batches[1])).To(HaveKeyWithValue(name, applied(f.Batches[0])[name]))
		g.Expect(applied(f.Batches[2])).To(HaveKeyWithValue(name, Not(Equal(applied(f.Batches[0])[name]))))
	}
}

func TestAnOlderNodePoolKeepsItsMeaning(t *testing.T) {
	g := NewWithT(t)
	objects, notes := adapt(g, ft.Object("karpenter.k8s.aws/v1beta1", "EC2NodeClass", "old", "spec: {}"), ft.Object("karpenter.sh/v1beta1", "NodePool", "old",
		"spec: {disruption: {consolidationPolicy: WhenUnderutilized, expireAfter: 24h}, template: {spec: {requirements: [], nodeClassRef: {name: old}}}}"))
	g.Expect(objects["NodePool old"]).To(And(
		ContainSubstring(`"karpenter.sh/v1"`), ContainSubstring(`"disruption":{"consolidationPolicy":"WhenEmptyOrUnderutilized"}`),
		ContainSubstring(`"spec":{"expireAfter":"24h"`), ContainSubstring("ec2nodeclass-old"),
	))
	g.Expect(objects).To(HaveKey("Deployment default/sample-old"))
	g.Expect(notes).To(And(ContainSubstring("where its file says v1beta1"), ContainSubstring("each NodePool gets a Deployment")))
}

func TestOnlyPodsThatAskForOtherNodesAreLeftOut(t *testing.T) {
	system := strings.Replace(ft.Pool("system", ft.AKS), "template: {", "template: {metadata: {labels: {kubernetes.azure.com/mode: system}}, ", 1)
	for fields, kept := range map[string]bool{
		"nodeSelector: {eks.amazonaws.com/nodegroup: core}":         false,
		"nodeSelector: {eks.amazonaws.com/compute-type: fargate}":   false,
		"nodeSelector: {node-role.kubernetes.io/control-plane: ''}": false,
		"nodeName: ip-10-0-0-1":                                     false,
		"nodeSelector: {eks.amazonaws.com/compute-type: auto}":      true,
		"nodeSelector: {kubernetes.azure.com/mode: system}":         true,
		"nodeSelector: {team: misspelt}":                            true,
		"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
			"{matchExpressions: [{key: agentpool, operator: Exists}]}, {matchExpressions: [{key: karpenter.sh/nodepool, operator: Exists}]}]}}}": true,
	} {
		g := NewWithT(t)
		objects, _ := adapt(g, system, ft.Deployment("web", "", fields))
		g.Expect(lo.HasKey(objects, "Deployment default/web")).To(Equal(kept), fields)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(pool, "spec: {", "spec: {replicas: 1000000, ", 1):                "input:2: spec.replicas: 1000000 nodes are too many",
		pool + ft.Deployment("api", "", "") + hpa("Deployment", "minReplicas: $NO_SUCH"): "spec.minReplicas: must be a number",
		ft.Deployment("web", "", ""):                                         "no NodePool",
		pool + ft.Deployment("web", "cpu: '${CPU}'", ""):                     `input:4: .*limits.cpu: \$\{CPU\} is not filled in.*export`,
		ft.Pool("p", ft.EC2, "kubernetes.io/arch In {{.Values.arch}}"):       `requirements\[0\].values\[0\].*helm template`,
		pool + ft.Deployment("web", "cpu: lots", ""):                         `limits.cpu: cannot be "lots"`,
		pool + ft.Pool("default", ft.AKS):                                    "input:2 and standard input:4 define the NodePool default differently",
		ft.Object("karpenter.sh/v1", "NodePool", "p", "spec: {}"):            "names no NodeClass",
		pool + ft.Object("apps/v1", "Deployment", "web", "spec: {}"):         "has no pod",
		pool + "---\n{apiVersion: v1, kind: Pod}":                            "has no name",
		pool + ft.Object("apps/v1", "Deployment", "web", "spec: [1]"):        "spec: must be a mapping",
		"apiVersion: v1\nkind: Pod\n  metadata: {":                           "not YAML",
		pool + strings.Replace(ft.Deployment("w", "", ""), "2", "999999", 1): "too many",
	} {
		_, err := ft.Adapt(&report.Notes{}, text)
		NewWithT(t).Expect(err).To(MatchError(MatchRegexp(want)), text)
	}
}

// No shape of any field may cause a panic, since manifests are edited before they are decoded.
func TestAnyFieldMayHaveAnyShape(t *testing.T) {
	text := string(lo.Must(os.ReadFile("testdata/chart.yaml")))
	lines, refused := strings.Split(text, "\n"), 0
	for i, line := range lines {
		key, _, isField := strings.Cut(line, ": ")
		if !isField {
			continue
		}
		for _, value := range []string{"null", "7", "[a]", "{a: [{}]}"} {
			edited := slices.Concat(lines[:i], []string{key + ": " + value}, lines[i+1:])
			if _, err := ft.Adapt(&report.Notes{}, strings.Join(edited, "\n")); err != nil {
				refused++
			}
		}
	}
	NewWithT(t).Expect(refused).To(BeNumerically(">", 50))
}

func TestADirectoryIsReadForItsManifests(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range map[string]string{
		"deep/pool.YML": pool, "README.md": "# apiVersion: v1", "values.yaml": "replicas: 3", "notes.yaml": "a: b: c", "empty.yaml": "", ".git/x.yaml": pool,
		"templates/web.yaml": "apiVersion: v1\n{{- if .Values.x }}\nkind: Pod\n{{- end }}",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	var notes report.Notes
	documents, err := fleet.Read([]string{dir}, nil, &notes)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(lo.CountBy(documents, manifest.Document.IsManifest)).To(Equal(1))
	g.Expect(notes.Ignored).To(ConsistOf(MatchRegexp("README.md.*empty.yaml.*notes.yaml.*values.yaml")))
	g.Expect(notes.Warnings).To(ConsistOf(MatchRegexp("web.yaml is left out.*helm template")))

	_, err = fleet.Read([]string{filepath.Join(dir, "templates/web.yaml")}, nil, &notes)
	g.Expect(err).To(MatchError(manifest.ErrTemplate))
}
