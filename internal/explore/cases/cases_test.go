package cases

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const (
	header    = "apiVersion: sawhorse.test/v1alpha1\nkind: Case\n"
	manifests = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: main}
spec:
  limits: {nodes: 2}
  template: {spec: {requirements: [{key: team, operator: DoesNotExist}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec: {selector: {}}
`
	steps = `apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
- {at: 10s, apply: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: main}, spec: {limits: {nodes: 3}}}}
- {at: 20s, apply: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: main}, spec: {weight: null}}}
- {at: 30s, restartController: 1m}
- {at: 40s, delete: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}}}
- {at: 50s, apply: {apiVersion: sawhorse.test/v1alpha1, kind: Fault, metadata: {name: f}, spec: {type: Silent}}}
`
)

func read(t *testing.T, changed map[string]string, as func(string) string) (Case, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{HeaderFile: header, ManifestsFile: manifests, ScenarioFile: steps} {
		if other, given := changed[name]; given {
			text = other
		}
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte(as(text)), 0o600)).To(Succeed())
	}
	return Read(dir)
}

func example(t *testing.T) Case {
	c, err := read(t, nil, strings.Clone)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c
}

func TestAFolderReadsTheSameAsWindowsSavesIt(t *testing.T) {
	g := NewWithT(t)
	saved, err := read(t, nil, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(saved).To(Equal(example(t)))
	g.Expect(saved.Steps[2]).To(Equal(Step{At: 30 * time.Second, Downtime: time.Minute}))
}

func TestAMistakeInAFolderIsNamed(t *testing.T) {
	for want, changed := range map[string]map[string]string{
		"kind: Case":                  {HeaderFile: manifests},
		"case.yaml:3.*featureGate":    {HeaderFile: header + "featureGate: {}\n"},
		"has a problem and needs":     {HeaderFile: header + "signature: a/b\nknownBug: {problem: It breaks.}\n"},
		"has no manifests":            {ManifestsFile: ""},
		"manifests.yaml:1.*a kind":    {ManifestsFile: "metadata: {name: a}\n"},
		"step 1 repeats, or is after": {ScenarioFile: strings.Replace(steps, "at: 10s", "at: 3h", 1)},
	} {
		_, err := read(t, changed, strings.Clone)
		NewWithT(t).Expect(err).To(MatchError(MatchRegexp(want)))
	}
	_, err := Read(t.TempDir())
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("name the folder of one finding")))
}

func TestAFieldIsTakenOutWhereverItIs(t *testing.T) {
	g, c := NewWithT(t), example(t)
	for field, left := range map[string][2]int{
		"limits.nodes":          {2, 4}, // with the step that did nothing else
		"operator=DoesNotExist": {2, 5},
		"requirements[0]":       {2, 5},
		"DaemonSet":             {1, 4}, // with the step that deletes it
		"type=Silent":           {2, 4},
	} {
		g.Expect(c.Has(field)).To(BeTrue(), field)
		without := c.Without(field)
		g.Expect(without.Has(field)).To(BeFalse(), field)
		g.Expect([2]int{len(without.Objects), len(without.Steps)}).To(Equal(left), field)
	}
	g.Expect(c).To(Equal(example(t)))
	g.Expect(c.Has("metadata.name*2")).To(BeTrue())
	g.Expect(c.Has("NodePool*2")).To(BeFalse())
	g.Expect(c.Has("requirements[1]")).To(BeFalse())
	g.Expect(c.Has("odes")).To(BeFalse())
	g.Expect(c.Has("operator=In")).To(BeFalse())
	g.Expect(c.Without("nothing").Files()).To(Equal(c.Files()), "an empty selector and a null both say something")
	g.Expect(string(c.Without("key=team").Files()[ManifestsFile])).To(ContainSubstring("requirements: []"))
}

func TestAnObjectIsUsedOnlyFromItsOwnNamespace(t *testing.T) {
	g := NewWithT(t)
	c, err := read(t, map[string]string{ManifestsFile: `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: here}, spec: {storageClassName: fast}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: there}, spec: {storageClassName: slow}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: here}, spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}}
`}, strings.Clone)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.WithoutUnused().Objects).To(HaveExactElements(c.Objects[0], c.Objects[2], c.Objects[4]))
}
