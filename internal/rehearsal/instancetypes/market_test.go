package instancetypes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

var awsFile = sync.OnceValue(func() string {
	dir := lo.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output())
	return filepath.Join(strings.TrimSpace(string(dir)), "kwok/examples/aws_instance_types.json")
})

// catalogues saves each test from reading them again.
var catalogues = map[string]*catalogue{}

type opened struct {
	*Market
	fleet *fleet.Fleet
	notes string
}

func openMarket(g Gomega, own string, manifests ...string) opened {
	var notes report.Notes
	f, err := ft.Adapt(&notes, strings.Join(manifests, ""))
	g.Expect(err).NotTo(HaveOccurred())
	m, err := open(f, Files{AWS: awsFile(), Own: own}, catalogues, &notes)
	g.Expect(err).NotTo(HaveOccurred())
	return opened{m, f, notes.Text()}
}

// choices are the types on which Karpenter's own code would place the first workload, cheapest first.
func (o opened) choices() []string {
	before := karpv1.WellKnownLabels.Clone()
	defer func() { karpv1.WellKnownLabels = before }()
	o.Register()
	pod := &corev1.Pod{Spec: o.fleet.Workloads[0].Pod}
	return lo.FlatMap(o.fleet.Pools, func(pool *fleet.Pool, _ int) []string {
		wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
		wanted.Add(scheduling.NewLabelRequirements(lo.Assign(pool.Spec.Template.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name})).Values()...)
		if !wanted.IsCompatible(scheduling.NewStrictPodRequirements(pod), scheduling.AllowUndefinedWellKnownLabels) {
			return nil
		}
		wanted.Add(scheduling.NewStrictPodRequirements(pod).Values()...)
		fitting := cloudprovider.InstanceTypes(lo.Filter(o.InstanceTypes()[pool.Name], func(t *cloudprovider.InstanceType, _ int) bool {
			return t.Requirements.Intersects(wanted) == nil && t.Offerings.HasCompatible(wanted) && resources.Fits(requestsOf(&pod.Spec), t.Allocatable())
		}))
		if _, _, err := fitting.SatisfiesMinValues(wanted); err != nil {
			return nil
		}
		return lo.Map(fitting.OrderByPrice(wanted), func(t *cloudprovider.InstanceType, _ int) string { return t.Name })
	})
}

func TestKarpenterFindsATypeWhereARealCloudWould(t *testing.T) {
	const aws, auto, azure, nothing = "karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-", "karpenter.azure.com/sku-", ""
	general := ft.Pool("p", ft.EC2, aws+"category In c,m,r", aws+"generation Gt 2", "kubernetes.io/arch In amd64")
	pod := func(limits, selector string) string {
		return ft.Deployment("web", limits, "nodeSelector: {"+selector+"}")
	}
	for name, c := range map[string]struct {
		manifests string
		// cheapest matches the name of the type that is launched.
		cheapest    string
		approximate bool
	}{
		"AWS by name":           {ft.Pool("p", ft.EC2, aws+"family In m5", aws+"size NotIn large,metal"), `^m5\.xlarge$`, false},
		"AWS by CPU and memory": {ft.Pool("p", ft.EC2, aws+"cpu Gte 16", aws+"memory Lt 40000", aws+"category In c", aws+"generation In 7"), `^c7.*\.4xlarge$`, false},
		"AWS by maker":          {ft.Pool("p", ft.EC2, aws+"cpu-manufacturer In amd", aws+"hypervisor In nitro", aws+"category In m"), `^m\da`, false},
		"AWS with minValues":    {ft.Pool("p", ft.EC2, aws+"category In c,m,r 2", aws+"family Exists _ 5", "node.kubernetes.io/instance-type Exists _ 10"), `^[cmr]\d`, false},
		"AWS without GPUs":      {ft.Pool("p", ft.EC2, aws+"gpu-count DoesNotExist", aws+"gpu-name NotIn t4", aws+"family In c5"), `^c5\.large$`, false},
		"AWS on Windows":        {ft.Pool("p", ft.EC2, "kubernetes.io/os In windows", aws+"family In c5") + pod("", "node.kubernetes.io/windows-build: 10.0.20348"), `^c5\.`, false},
		"AWS elsewhere":         {general + pod("", "topology.ebs.csi.aws.com/zone: eu-west-1b, topology.kubernetes.io/region: eu-west-1"), `^[cmr]\d`, false},
		"AWS by zone ID":        {general + pod("", "topology.k8s.aws/zone-id: use1-az4, karpenter.k8s.aws/ec2nodeclass: default"), `^[cmr]\d`, false},
		"Auto Mode":             {ft.Pool("p", ft.AutoMode, auto+"category In m", auto+"generation Gt 6") + pod("", "eks.amazonaws.com/compute-type: auto"), `^m[78]`, false},
		"KWOK":                  {ft.Pool("p", ft.KWOK, "karpenter.kwok.sh/instance-cpu In 4", "kubernetes.io/arch In amd64"), `^c-4x-amd64-linux$`, false},
		"the class's disk": {
			general + pod("ephemeral-storage: 90Gi", "") + ft.Object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", "spec: {blockDeviceMappings: [{ebs: {volumeSize: 100Gi}}]}"),
			`^[cmr]\d`, false,
		},

		"a larger disk":       {general + pod("ephemeral-storage: 300Gi", ""), "^generic", true},
		"local NVMe":          {ft.Pool("p", ft.EC2, aws+"category In c,m", aws+"local-nvme Gt 300", aws+"size In 2xlarge"), "^generic-8x", true},
		"a newer family":      {ft.Pool("p", ft.EC2, aws+"family In m9z,c9z 2", aws+"generation Gt 8"), "^generic", true},
		"a newer type":        {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m9z.2xlarge") + pod("cpu: 7, memory: 30Gi", ""), `^m9z\.2xlarge$`, true},
		"reserved capacity":   {ft.Pool("p", ft.EC2, "karpenter.sh/capacity-type In reserved"), "^generic", true},
		"GPUs by family":      {ft.Pool("p", ft.EC2, aws+"family In g5,g6") + pod("nvidia.com/gpu: 4", aws+"gpu-name: a10g"), "^generic", true},
		"GPUs by type":        {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In g5.xlarge") + pod("nvidia.com/gpu: 1", ""), `^g5\.xlarge$`, true},
		"GPUs by count":       {ft.Pool("p", ft.EC2, aws+"gpu-count In 8", aws+"gpu-memory Gt 40000") + pod("nvidia.com/gpu: 2", ""), "^generic", true},
		"Azure":               {ft.Pool("p", ft.AKS, azure+"family In D,E", azure+"cpu Lt 3", azure+"memory Gt 8191") + pod("", azure+"family: E"), "^generic-2x-8g$", true},
		"Azure by name":       {ft.Pool("p", ft.AKS, azure+"name In Standard_D8s_v5", azure+"version Gte 3") + pod("", "kubernetes.azure.com/mode: user"), "^Standard_D8s_v5$", true},
		"Azure, by the pod":   {ft.Pool("p", ft.AKS) + pod("nvidia.com/gpu: 1", azure+"gpu-name: A100, kubernetes.azure.com/os-sku: Ubuntu"), "^generic", true},
		"GCP":                 {ft.Pool("p", ft.GCE, "karpenter.k8s.gcp/instance-family In n2,e2 2") + pod("", "cloud.google.com/gke-spot: 'true', kubernetes.io/arch: arm64"), "^generic", true},
		"many names":          {ft.Pool("p", ft.GCE, "node.kubernetes.io/instance-type Exists _ 50", "karpenter.k8s.gcp/instance-cpu In 4") + pod("memory: 20Gi", ""), "^generic-4x-32g", true},
		"an unheard-of cloud": {ft.Pool("p", "{group: acme.example, kind: Machine, name: m}", "acme.example/rack Exists _ 3", "acme.example/instance-memory Lt 65"), "^generic", true},

		"too large a pod":       {general + pod("cpu: 5000", ""), nothing, false},
		"too large for a type":  {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m5.large") + pod("cpu: 3", ""), nothing, false},
		"too large anywhere":    {ft.Pool("p", ft.AKS) + pod("cpu: 5000", ""), nothing, true},
		"a contradiction":       {general + pod("", aws+"family: t3"), nothing, false},
		"the user's own label":  {general + pod("", "team: blue"), nothing, false},
		"another cloud's label": {ft.Pool("p", ft.AKS) + pod("", aws+"family: m5"), nothing, true},
		"an unknown resource":   {general + pod("example.com/widget: 1", ""), nothing, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			m := openMarket(g, "", c.manifests)
			if choices := m.choices(); c.cheapest == nothing {
				g.Expect(choices).To(BeEmpty(), m.notes)
			} else {
				g.Expect(lo.FirstOrEmpty(choices)).To(MatchRegexp(c.cheapest), m.notes)
			}
			g.Expect(m.Approximate).To(Equal(c.approximate), m.notes)
			g.Expect(strings.Contains(m.notes, "approximate")).To(Equal(c.approximate), m.notes)
		})
	}
}

func TestGPUsGoToThePoolThatIsMeantForThem(t *testing.T) {
	g := NewWithT(t)
	plain, trainer := ft.Pool("plain", ft.EC2, "karpenter.k8s.aws/instance-category In m"), ft.Deployment("trainer", "nvidia.com/gpu: 1", "")
	m := openMarket(g, "", plain, ft.Pool("big", ft.EC2, "karpenter.k8s.aws/instance-category In g,p"), trainer)
	g.Expect(m.notes).To(And(ContainSubstring("NodePool big gets generic"), Not(ContainSubstring("NodePool plain")), Not(ContainSubstring("Warnings"))))
	g.Expect([]bool{m.MayHave("big", "nvidia.com/gpu"), m.MayHave("plain", "nvidia.com/gpu"), m.MayHave("big", "cpus"), m.MayHave("plain", "cpu")}).
		To(HaveExactElements(true, false, false, true))
	g.Expect(openMarket(g, "", plain, trainer).notes).To(ContainSubstring("NodePool plain admits no family that has nvidia.com/gpu"))
}

func TestZonesComeFromTheFiles(t *testing.T) {
	const zone = "topology.kubernetes.io/zone"
	class := ft.Object("storage.k8s.io/v1", "StorageClass", "s", "allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: [us-east1-d]}]}]")
	for manifests, want := range map[string]string{
		ft.Pool("p", ft.EC2):                           "us-west-2a: us-west-2a us-west-2b us-west-2c",
		ft.Pool("p", ft.KWOK):                          "test-zone-a: test-zone-a test-zone-b test-zone-c",
		ft.Pool("p", ft.AKS, zone+" In eastus-2"):      "eastus-2: eastus-1 eastus-2 eastus-3",
		ft.Pool("p", ft.EC2, zone+" NotIn us-east-1b"): "us-east-1a: us-east-1a us-east-1c us-east-1d",
		ft.Pool("p", ft.GCE, zone+" In us-east1-b,us-east1-c,us-east1-f") + class + ft.Deployment("web", "", "nodeSelector: {"+zone+": us-east1-f}"): "us-east1-f: us-east1-b us-east1-c us-east1-d us-east1-f",
	} {
		g := NewWithT(t)
		m := openMarket(g, "", manifests)
		g.Expect(m.MainZone + ": " + strings.Join(m.Zones, " ")).To(Equal(want))
	}
}

func TestTheUsersOwnCatalogue(t *testing.T) {
	g := NewWithT(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "types.json")
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		return path
	}
	m := openMarket(g, file("\uFEFF"+`[
		{"name": "Standard_F2s_v2", "resources": {"cpu": "2", "memory": "4Gi"}, "offerings": [{"zone": "north-1", "capacityType": "spot", "price": 0.01}]},
		{"name": "Standard_D4s_v5", "resources": {"cpu": "4", "memory": "16Gi"}, "architecture": "x86_64",
		 "offerings": [{"Price": 0.19, "Requirements": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["north-2"]}]}]}]`),
		ft.Pool("p", ft.AKS, "karpenter.azure.com/sku-family In D", "karpenter.azure.com/sku-cpu Gt 2"))
	g.Expect(m.choices()).To(HaveExactElements("Standard_D4s_v5"))
	g.Expect(m.Pools["p"][0].Offerings).To(HaveExactElements(pricelist.Offering{Zone: "north-2", CapacityType: "on-demand", Price: 0.19}))
	g.Expect(m.Approximate).To(BeFalse())

	for text, want := range map[string]string{
		"": "unexpected end", "[]": "empty", `{"name": "a"}`: "not a JSON list", `[{"name": "a b"}]`: "valid label", `[{"name": "a"}]`: "cpu and memory",
		`[{"name": "a", "resources": {"cpu": "1", "memory": "1Gi"}}]`: `type 1 \("a"\) needs offerings`,
	} {
		_, err := readTypes(file(text))
		g.Expect(err).To(MatchError(MatchRegexp(want)))
	}
}
