package clouds_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/ec2"
)

func readClass(text string) (clouds.NodeClass, []string) {
	var object unstructured.Unstructured
	lo.Must0(yaml.Unmarshal([]byte("{kind: NodeClass, "+text+"}"), &object))
	return clouds.ReadNodeClass(&object)
}

// The expected figures were worked out by hand from the providers' formulas.
func TestAllocatableFollowsTheProviderAndTheNodeClass(t *testing.T) {
	machines := lo.SliceToMap(ec2.Types(), func(t ec2.Type) (string, clouds.Machine) { return t.Name, t.Machine })
	machines["Standard_D2s_v3"] = clouds.Machine{CPUs: 2, MemoryMiB: 8192}
	const bottlerocket, disks = "amiSelectorTerms: [{alias: bottlerocket@latest}], ", "blockDeviceMappings: " +
		"[{deviceName: /dev/xvda, ebs: {volumeSize: 10Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 200Gi}}]"
	for _, c := range []struct {
		cloud         clouds.Cloud
		machine, spec string
		reservedENIs  int64
		want          string
	}{
		{clouds.AWS, "m5.large", "", 0, "1930m 6903Mi 29 pods 17Gi 25 volumes"},
		{clouds.AWS, "t3.small", "", 0, "1930m 1418Mi 11 pods 17Gi 25 volumes"},
		{clouds.AWS, "m7g.2xlarge", "", 0, "7910m 29258Mi 58 pods 17Gi 25 volumes"},
		{clouds.AWS, "m7i.large", "", 0, "1930m 6903Mi 29 pods 17Gi 31 volumes"},
		{clouds.AWS, "m5.large", "", 1, "1930m 6903Mi 20 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5.large", "kubelet: {maxPods: 110}", 0, "1930m 6903Mi 110 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5.large", "kubelet: {podsPerCore: 4}", 0, "1930m 6903Mi 8 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5.large", bottlerocket + "kubelet: {maxPods: 110, podsPerCore: 4}", 0, "1930m 6012Mi 110 pods 17Gi 24 volumes"},
		{clouds.AWS, "m5.large", "amiFamily: Windows2022", 0, "1930m 6012Mi 110 pods 44Gi 25 volumes"},
		{clouds.AWS, "m5.large", "kubelet: {kubeReserved: {cpu: 1}, systemReserved: {cpu: 100m, memory: 1Gi}}", 0, "900m 5879Mi 29 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5.large", "kubelet: {evictionHard: {memory.available: 1Gi, nodefs.available: 25%}, evictionSoft: {memory.available: 2Gi}}", 0, "1930m 5979Mi 29 pods 14Gi 25 volumes"},
		{clouds.AWS, "m5.large", "kubelet: {evictionHard: {memory.available: 100%}}", 0, "1930m 7003Mi 29 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5.large", disks, 0, "1930m 6903Mi 29 pods 8Gi 24 volumes"},
		{clouds.AWS, "m5.large", bottlerocket + disks, 0, "1930m 6903Mi 29 pods 179Gi 24 volumes"},
		{clouds.AWS, "m5.large", "blockDeviceMappings: [{deviceName: /dev/sdf, rootVolume: true, ebs: {volumeSize: 50Gi}}]", 0, "1930m 6903Mi 29 pods 44Gi 25 volumes"},
		{clouds.AWS, "m5.large", "instanceStorePolicy: RAID0", 0, "1930m 6903Mi 29 pods 17Gi 25 volumes"},
		{clouds.AWS, "m5d.large", "instanceStorePolicy: RAID0", 0, "1930m 6903Mi 29 pods 61Gi 24 volumes"},
		{clouds.AutoMode, "m5.4xlarge", "", 0, "15890m 59055Mi 110 pods 71Gi 24 volumes"},
		{clouds.Azure, "Standard_D2s_v3", "", 0, "1900m 4984Mi 250 pods 119Gi 4 volumes"},
		{clouds.Azure, "Standard_D2s_v3", "maxPods: 30, osDiskSizeGB: 64", 0, "1900m 4984Mi 30 pods 59Gi 4 volumes"},
		{clouds.KWOK, "m5.large", "", 0, "1900m 8182Mi 110 pods 100Gi 0 volumes"},
	} {
		g := NewWithT(t)
		class, problems := readClass("spec: {" + c.spec + "}")
		g.Expect(problems).To(BeEmpty())
		node := c.cloud.Node(machines[c.machine], class, clouds.Sizing{VMMemoryOverhead: clouds.DefaultVMMemoryOverhead, ReservedENIs: c.reservedENIs})
		left := resources.Subtract(node.Capacity, node.Reserved)
		g.Expect(fmt.Sprintf("%dm %dMi %d pods %dGi %d volumes",
			left.Cpu().MilliValue(), left.Memory().Value()>>20, left.Pods().Value(), left.StorageEphemeral().Value()>>30, node.VolumeLimit)).To(Equal(c.want), "%+v", c)
	}
}

func TestASettingThatCannotBeFollowedIsNamed(t *testing.T) {
	for spec, want := range map[string]string{
		"kubelet: {maxPods: 'vcpus * 10'}":                         `spec.kubelet.maxPods is "vcpus * 10"`,
		"kubelet: {systemReserved: {memory: -1Gi}}":                "spec.kubelet.systemReserved.memory",
		"kubelet: {evictionHard: {memory.available: x%}}":          "memory.available",
		"blockDeviceMappings: [{ebs: {volumeSize: $X}}]":           "spec.blockDeviceMappings[0].ebs.volumeSize",
		"userData: 'bootstrap.sh --max-pods=200'":                  "spec.userData sets max-pods",
		"enclaveOptions: {enabled: true}":                          "spec.enclaveOptions may rule out",
		"}, status: {conditions: [{type: Ready, status: 'False'}]": "not Ready",
	} {
		_, problems := readClass("spec: {" + spec + "}")
		NewWithT(t).Expect(problems).To(ConsistOf(ContainSubstring(want)))
	}
}
