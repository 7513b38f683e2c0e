package instancetypes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

type chosen struct {
	*Catalogue
	fleet *fleet.Fleet
	notes string
}

// choose takes the text of each batch.
func choose(g Gomega, file string, batches ...string) chosen {
	var notes report.Notes
	f, err := ft.Adapt(&notes, batches...)
	g.Expect(err).NotTo(HaveOccurred())
	c, err := For(f, Options{File: file, Sizing: clouds.Sizing{VMMemoryOverhead: clouds.DefaultVMMemoryOverhead}}, &notes)
	g.Expect(err).NotTo(HaveOccurred())
	return chosen{c, f, notes.Text()}
}

func ec2Class(fields string) string {
	return ft.Object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", fields)
}

// typesOf returns a pool's types under one of the versions of its NodeClass.
func (o chosen) typesOf(pool *fleet.Pool, version int) []pricelist.Type {
	return o.Pools[pool.Name].Types[pool.Class.Versions[version].Image]
}

// choices are the types on which Karpenter's own code would place the first workload, cheapest first.
func (o chosen) choices() []string {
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
		fitting := cloudprovider.InstanceTypes(lo.Filter(o.InstanceTypes(o.typesOf(pool, 0)), func(t *cloudprovider.InstanceType, _ int) bool {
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
	m5 := ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m5.large")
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
		"the class's disk":      {general + pod("ephemeral-storage: 88Gi", "") + ec2Class("spec: {blockDeviceMappings: [{ebs: {volumeSize: 100Gi}}]}"), `^[cmr]\d`, false},
		"local disks":           {general + pod("ephemeral-storage: 300Gi", "") + ec2Class("spec: {instanceStorePolicy: RAID0}"), `^[cmr]\d\w*d`, false},
		"local NVMe":            {ft.Pool("p", ft.EC2, aws+"category In c,m", aws+"local-nvme Gt 300", aws+"size In 2xlarge"), `d.*\.2xlarge$`, false},
		"all that is left":      {m5 + pod("cpu: 1930m, memory: 6903Mi", ""), `^m5\.large$`, false},
		"reserved capacity":     {ft.Pool("p", ft.EC2, "karpenter.sh/capacity-type In reserved", aws+"family In m5"), `^m5\.`, false},
		"a reservation": {
			ft.Pool("p", ft.EC2, "karpenter.sh/capacity-type In reserved") + ec2Class("spec: {}, status: {capacityReservations: [{instanceType: r5.xlarge, availabilityZone: us-west-2b}]}"),
			`^r5\.xlarge$`, false,
		},
		"GPUs by family":  {ft.Pool("p", ft.EC2, aws+"family In g5,g6") + pod("nvidia.com/gpu: 4", aws+"gpu-name: a10g"), `^g5\.12xlarge$`, false},
		"GPUs by count":   {ft.Pool("p", ft.EC2, aws+"gpu-count In 8", aws+"gpu-memory Gt 40000") + pod("nvidia.com/gpu: 2", ""), `^p4d\.`, false},
		"dedicated hosts": {m5 + pod("", aws+"tenancy: dedicated"), `^m5\.large$`, false},

		"a newer family":      {ft.Pool("p", ft.EC2, aws+"family In m9z,c9z 2", aws+"generation Gt 8"), "^generic", true},
		"a newer type":        {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m9z.2xlarge") + pod("cpu: 7, memory: 27Gi", ""), `^m9z\.2xlarge$`, true},
		"newer GPUs":          {ft.Pool("p", ft.EC2, aws+"family In g99") + pod("nvidia.com/gpu: 1", ""), "^generic", true},
		"Azure":               {ft.Pool("p", ft.AKS, azure+"family In D,E", azure+"cpu Lt 3", azure+"memory Gt 8191") + pod("", azure+"family: E"), "^generic-2x-16g$", true},
		"Azure by name":       {ft.Pool("p", ft.AKS, azure+"name In Standard_D8s_v5", azure+"version Gte 3") + pod("", "kubernetes.azure.com/mode: user"), "^Standard_D8s_v5$", true},
		"Azure, by the pod":   {ft.Pool("p", ft.AKS) + pod("nvidia.com/gpu: 1", azure+"gpu-name: A100, kubernetes.azure.com/os-sku: Ubuntu"), "^generic", true},
		"GCP":                 {ft.Pool("p", ft.GCE, "karpenter.k8s.gcp/instance-family In n2,e2 2") + pod("", "cloud.google.com/gke-spot: 'true', kubernetes.io/arch: arm64"), "^generic", true},
		"many names":          {ft.Pool("p", ft.GCE, "node.kubernetes.io/instance-type Exists _ 50", "karpenter.k8s.gcp/instance-cpu In 4") + pod("memory: 20Gi", ""), "^generic-4x-32g", true},
		"an unheard-of cloud": {ft.Pool("p", "{group: acme.example, kind: Machine, name: m}", "acme.example/rack Exists _ 3", "acme.example/instance-memory Lt 65"), "^generic", true},

		"more than is left":            {m5 + pod("memory: 6904Mi", ""), nothing, false},
		"what the class reserves":      {m5 + pod("memory: 6Gi", "") + ec2Class("spec: {kubelet: {systemReserved: {memory: 1Gi}}}"), nothing, false},
		"more than Azure leaves":       {ft.Pool("p", ft.AKS, azure+"name In Standard_D2s_v3") + pod("memory: 5Gi", ""), nothing, true},
		"more than Azure's family has": {ft.Pool("p", ft.AKS, azure+"family In D", azure+"cpu In 2") + pod("memory: 9Gi", ""), nothing, true},
		"too small a disk":             {general + pod("ephemeral-storage: 18Gi", ""), nothing, false},
		"no GPUs in the pool":          {general + pod("nvidia.com/gpu: 1", ""), nothing, false},
		"too few GPUs":                 {ft.Pool("p", ft.EC2, aws+"family In g4dn") + pod("nvidia.com/gpu: 9", ""), nothing, false},
		"a size that is not made":      {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In t3.8xlarge"), nothing, false},
		"Windows from a Linux image":   {ft.Pool("p", ft.EC2, "kubernetes.io/os In windows") + ec2Class("spec: {amiFamily: AL2023}"), nothing, false},
		"no image for the pod": {
			ft.Pool("p", ft.EC2) + pod("", "kubernetes.io/arch: arm64") + ec2Class("spec: {}, status: {amis: [{requirements: [{key: kubernetes.io/arch, values: [amd64]}]}]}"),
			nothing, false,
		},
		"no reservation":          {ft.Pool("p", ft.EC2, "karpenter.sh/capacity-type In reserved") + ec2Class("spec: {}"), nothing, false},
		"a zone without a subnet": {m5 + pod("", "topology.kubernetes.io/zone: eu-west-1c") + ec2Class("spec: {}, status: {subnets: [{zone: eu-west-1a}]}"), nothing, false},
		"too large a pod":         {general + pod("cpu: 5000", ""), nothing, false},
		"too large for a type":    {ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m5.large") + pod("cpu: 3", ""), nothing, false},
		"too large anywhere":      {ft.Pool("p", ft.AKS) + pod("cpu: 5000", ""), nothing, true},
		"a contradiction":         {general + pod("", aws+"family: t3"), nothing, false},
		"the user's own label":    {general + pod("", "team: blue"), nothing, false},
		"another cloud's label":   {ft.Pool("p", ft.AKS) + pod("", aws+"family: m5"), nothing, true},
		"an unknown resource":     {general + pod("example.com/widget: 1", ""), nothing, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			m := choose(g, "", c.manifests)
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
	c := choose(g, "", ft.Pool("plain", ft.AKS)+ft.Pool("big", ft.AKS, "karpenter.azure.com/sku-family In N")+ft.Deployment("trainer", "nvidia.com/gpu: 1", ""))
	g.Expect(c.notes).To(And(ContainSubstring("NodePool big gets generic instance types for"), Not(ContainSubstring("NodePool plain gets generic instance types for"))))

	c = choose(g, "", ft.Pool("plain", ft.EC2, "karpenter.k8s.aws/instance-category In m")+ft.Pool("big", ft.EC2, "karpenter.k8s.aws/instance-category In g"))
	g.Expect([]bool{c.MayHave("big", "nvidia.com/gpu"), c.MayHave("plain", "nvidia.com/gpu"), c.MayHave("big", "cpus"), c.MayHave("plain", "cpu")}).
		To(HaveExactElements(true, false, false, true))
}

func TestEachVersionOfANodeClassSizesItsOwnNodes(t *testing.T) {
	g := NewWithT(t)
	pool := ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In c6i.xlarge")
	c := choose(g, "", pool, ec2Class("spec: {kubelet: {maxPods: 40}}, status: {subnets: [{zone: eu-west-1b}]}"), ec2Class("spec: {kubelet: {maxPods: 12}}"))
	g.Expect(lo.Times(3, func(version int) string {
		only := c.typesOf(c.fleet.Pools[0], version)[0]
		return fmt.Sprint(only.Capacity.Pods(), " pods from ", only.Offerings[0].Zone)
	})).To(HaveExactElements("58 pods from eu-west-1a", "40 pods from eu-west-1b", "12 pods from eu-west-1b"))
}

func TestWhatCouldHideAFailureIsWarnedOf(t *testing.T) {
	const zone = "topology.kubernetes.io/zone"
	m5 := ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m5.large")
	spread := ft.Deployment("web", "", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: "+zone+", whenUnsatisfiable: DoNotSchedule}]")
	subnet := func(id string) string {
		return ec2Class("spec: {}, status: {subnets: [{zone: us-east-1e, zoneID: " + id + "}]}")
	}
	for manifests, want := range map[string]string{
		m5:                               "",
		m5 + spread + subnet("use1-az1"): "",
		m5 + subnet("use1-az3"):          "EC2 may not offer any type",
		m5 + spread:                      "NodePool p is taken to launch in us-west-2a, us-west-2b, us-west-2c",
		m5 + ft.Deployment("web", "cpu: 1900m", ""):                    "only because the files have no DaemonSet",
		m5 + ec2Class("spec: {kubelet: {maxPods: vcpus}}"):             "spec.kubelet.maxPods",
		ft.Pool("p", ft.EC2, "karpenter.sh/capacity-type In reserved"): "never run out",
		ft.Pool("p", ft.EC2, "karpenter.k8s.aws/instance-cpu In 3"):    "may launch nothing",
		ft.Pool("p", ft.GCE): "a pod may fit that no real type would take",
	} {
		g := NewWithT(t)
		if warnings := choose(g, "", manifests).Catalogue.notes.Warnings; want == "" {
			g.Expect(warnings).To(BeEmpty())
		} else {
			g.Expect(warnings).To(ConsistOf(ContainSubstring(want)))
		}
	}
}

func TestAPoolLaunchesOnlyWhereItsNodeClassHasSubnets(t *testing.T) {
	g := NewWithT(t)
	zonesOf := func(c chosen, pool int) []string {
		return lo.UniqMap(c.typesOf(c.fleet.Pools[pool], 0)[0].Offerings, func(o pricelist.Offering, _ int) string { return o.Zone + " " + c.ZoneIDs[o.Zone] })
	}
	wide := ec2Class("spec: {}, status: {subnets: [{zone: eu-west-2a, zoneID: euw2-az2}, {zone: eu-west-2d, zoneID: euw2-az4}, {zone: eu-west-2a, zoneID: euw2-az2}]}")
	c := choose(g, "", wide+ft.Pool("a", ft.EC2)+ft.Pool("b", ft.EC2, "topology.kubernetes.io/zone In eu-west-2a,eu-west-2b"))
	g.Expect([][]string{zonesOf(c, 0), zonesOf(c, 1)}).To(HaveEach(ConsistOf("eu-west-2a euw2-az2", "eu-west-2d euw2-az4")))
	g.Expect(c.Zones).To(HaveExactElements("eu-west-2a", "eu-west-2d"))

	c = choose(g, "", ec2Class("spec: {subnetSelectorTerms: [{id: subnet-1}, {id: subnet-2}]}")+ft.Pool("a", ft.EC2))
	g.Expect(zonesOf(c, 0)).To(HaveLen(2))
}

func TestZonesComeFromTheFiles(t *testing.T) {
	const zone = "topology.kubernetes.io/zone"
	class := ft.Object("storage.k8s.io/v1", "StorageClass", "s", "allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: [us-east1-d]}]}]")
	for manifests, want := range map[string]string{
		ft.Pool("p", ft.EC2):                           "us-west-2a us-west-2b us-west-2c",
		ft.Pool("p", ft.KWOK):                          "test-zone-a test-zone-b test-zone-c",
		ft.Pool("p", ft.AKS, zone+" In eastus-2"):      "eastus-1 eastus-2 eastus-3",
		ft.Pool("p", ft.EC2, zone+" NotIn us-east-1b"): "us-east-1a us-east-1c us-east-1d",
		ft.Pool("p", ft.GCE, zone+" In us-east1-b,us-east1-c,us-east1-f") + class + ft.Deployment("web", "", "nodeSelector: {"+zone+": us-east1-f}"): "us-east1-b us-east1-c us-east1-d us-east1-f",
	} {
		g := NewWithT(t)
		m := choose(g, "", manifests)
		g.Expect(strings.Join(m.Zones, " ")).To(Equal(want))
	}
}

func TestTheUsersOwnCatalogue(t *testing.T) {
	g := NewWithT(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "types.json")
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		return path
	}
	m := choose(g, file("\uFEFF"+`[
		{"name": "Standard_F2s_v2", "resources": {"cpu": "2", "memory": "4Gi"}, "offerings": [{"zone": "north-1", "capacityType": "spot", "price": 0.01}]},
		{"name": "Standard_D4s_v5", "resources": {"cpu": "4", "memory": "16Gi"}, "architecture": "x86_64",
		 "offerings": [{"Price": 0.19, "Requirements": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["north-2"]}]}]}]`),
		ft.Pool("p", ft.AKS, "karpenter.azure.com/sku-family In D", "karpenter.azure.com/sku-cpu Gt 2"))
	g.Expect(m.choices()).To(HaveExactElements("Standard_D4s_v5"))
	g.Expect(m.Pools["p"].Types[""][0].Offerings).To(HaveExactElements(pricelist.Offering{Zone: "north-2", CapacityType: "on-demand", Price: 0.19}))
	g.Expect(m.Approximate).To(BeFalse())

	for text, want := range map[string]string{
		"": "unexpected end", "[]": "empty", `{"name": "a"}`: "not a JSON list", `[{"name": "a b"}]`: "valid label", `[{"name": "a"}]`: "cpu and memory",
		`[{"name": "a", "resources": {"cpu": "1", "memory": "1Gi"}}]`: `type 1 \("a"\) needs offerings`,
	} {
		_, err := readMachines(file(text))
		g.Expect(err).To(MatchError(MatchRegexp(want)))
	}
}
