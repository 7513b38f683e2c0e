package generate

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// draw varies every third case a few times.
func draw(seed int) cases.Case {
	random := seeded(seed)
	c := New(random)
	for range max(0, seed%9-5) {
		c = Vary(random, c)
	}
	return c
}

func TestACaseDependsOnlyOnItsSeedAndSurvivesItsFolder(t *testing.T) {
	g := NewWithT(t)
	for seed := range 40 {
		c, dir := draw(seed), t.TempDir()
		g.Expect(draw(seed).Files()).To(Equal(c.Files()))
		g.Expect(draw(seed + 1).Files()).NotTo(Equal(c.Files()))
		g.Expect(c.Write(dir)).To(Succeed())
		read, err := cases.Read(dir)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(read.Files()).To(Equal(c.Files()), "seed %d", seed)
	}
}

func TestAFewHundredCasesUseTheWholeAPI(t *testing.T) {
	drawn := lo.Times(400, draw)
	for _, field := range []string{
		"NodePool.spec.weight", "limits.cpu", "limits.nodes", "NodePool.spec.replicas", "budgets.reasons", "budgets.schedule", "minValues", "taints",
		"startupTaints", "terminationGracePeriod", "consolidationPolicy=Balanced", "requirements.operator=Gte", "operator=DoesNotExist",
		"minDomains", "nodeAffinityPolicy", "nodeTaintsPolicy", "topologySpreadConstraints.matchLabelKeys", "whenUnsatisfiable=ScheduleAnyway",
		"podAffinity", "podAntiAffinity", "namespaceSelector", "mismatchLabelKeys", "nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution",
		"tolerations", "hostIP", "initContainers.restartPolicy", "template.spec.resources", "runtimeClassName", "priorityClassName", "schedulingGates",
		"DaemonSet", "StatefulSet", "Job", "PodDisruptionBudget", "LimitRange", "NodeOverlay", "CapacityBuffer", "ResourceClaim", "firstAvailable",
		"volumeClaimTemplates", "ephemeral", "allowedTopologies", "PersistentVolume", "sawhorse.test/reservations",
		"type=InsufficientCapacity", "type=NodeCondition", "type=StaleWatch", "type=StuckVolume", "Fault.spec.requests.verbs", "name=OLDEST", "Node.status",
	} {
		if !lo.SomeBy(drawn, func(c cases.Case) bool { return c.Has(field) }) {
			t.Errorf("no case has %s", field)
		}
	}
}

func TestSomeCasesCreateWhatPodsNeedOnlyAfterThem(t *testing.T) {
	late := lo.Times(400, func(seed int) string {
		if c := New(seeded(seed)); c.Creates(0) {
			return c.Steps[0].Apply.GetKind()
		}
		return ""
	})
	NewWithT(t).Expect(late).To(ContainElements("KWOKNodeClass", "StorageClass", "DeviceClass"))
}

func TestNoWorkloadHasTheNameOfAStatefulSetsPod(t *testing.T) {
	for seed := range 400 {
		for _, o := range lo.Filter(draw(seed).Applied(), func(o cases.Object, _ int) bool { return cases.RunsPods(o) }) {
			NewWithT(t).Expect(o.GetName()).NotTo(MatchRegexp(`-\d+$`))
		}
	}
}

func TestAVariedCaseStaysSmall(t *testing.T) {
	g, random := NewWithT(t), seeded(1)
	c := New(random)
	for range 300 {
		c = Vary(random, c)
		g.Expect(len(c.Objects)).To(BeNumerically("<=", 2*mostObjects))
		g.Expect(len(c.Steps)).To(BeNumerically("<=", 2*mostSteps))
		g.Expect(lo.LastOrEmpty(c.Steps).At).To(BeNumerically("<", cases.Longest/4))
	}
}

func TestTroubleLeavesAUsersObjectsAndSettingsAlone(t *testing.T) {
	g := NewWithT(t)
	for seed := range 100 {
		theirs := New(seeded(seed))
		theirs.Steps, theirs.Cloud = nil, &cases.Cloud{Zones: []string{"eu-1"}}
		troubled := Trouble(seeded(seed), theirs)
		g.Expect(troubled.Objects).To(Equal(theirs.Objects))
		g.Expect(troubled.FeatureGates).To(Equal(theirs.FeatureGates))
		g.Expect(troubled.Steps).NotTo(BeEmpty())
	}
}

func TestTheAPIServerTakesEveryVersionOfEveryObject(t *testing.T) {
	g, cluster := NewWithT(t), embeddedtest.Start(t)
	refusals := map[string]int{}
	for seed := range 150 {
		c, latest := draw(seed), map[string][]byte{}
		_, err := kwok.ControllerEnv(c.Settings())
		g.Expect(err).NotTo(HaveOccurred())
		for _, o := range append(c.Applied(), Disturb(seeded(seed), cases.Case{}, map[string]int{"nodes": 3}).Objects...) {
			if o.GetName() == cases.Oldest || o.GetName() == cases.Newest {
				continue
			}
			text := lo.Must(json.Marshal(o))
			if before := latest[cases.ID(o)]; before != nil {
				text = lo.Must(jsonpatch.MergePatch(before, text))
			}
			latest[cases.ID(o)] = text
			whole := &unstructured.Unstructured{}
			g.Expect(whole.UnmarshalJSON(text)).To(Succeed())
			whole.SetNamespace("default")
			// A dry run leaves no class for a bare pod to name.
			err := cluster.Client.Create(t.Context(), whole, client.DryRunAll, client.FieldValidation("Strict"))
			if err != nil && (o.GetKind() != "Pod" || !apierrors.IsForbidden(err)) {
				refusals[err.Error()] = seed
			}
		}
	}
	g.Expect(refusals).To(BeEmpty())
}
