package ec2

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEveryTypeIsComplete(t *testing.T) {
	g := NewWithT(t)
	g.Expect(len(Types())).To(BeNumerically(">", 1300))
	for _, typ := range Types() {
		g.Expect([]int64{typ.CPUs, typ.MemoryMiB, typ.ENIs, typ.AddressesPerENI, typ.Volumes}).To(HaveEach(BeNumerically(">", 0)), typ.Name)
		g.Expect(typ.Labels["instance-family"] + "." + typ.Labels["instance-size"]).To(Equal(typ.Name))
		g.Expect(lo.FlatMap(lo.Values(typ.Labels), func(value string, _ int) []string { return validation.IsValidLabelValue(value) })).To(BeEmpty(), typ.Name)
	}
}

func TestTypesHaveTheirLabelsAndResources(t *testing.T) {
	g := NewWithT(t)
	types := lo.KeyBy(Types(), func(t Type) string { return t.Name })
	for _, c := range [][3]string{
		{"g5.12xlarge", "instance-gpu-name", "a10g"}, {"inf2.xlarge", "instance-accelerator-name", "inferentia2"}, {"m5.metal", "instance-hypervisor", ""},
		{"c7i-flex.large", "instance-capability-flex", "true"}, {"u-3tb1.56xlarge", "instance-generation", "1"}, {"i3.large", "instance-local-nvme", "475"},
		{"m9g.large", "instance-generation", "9"},
	} {
		g.Expect(types[c[0]].Labels).To(HaveKeyWithValue(c[1], c[2]), c[0])
	}
	count := func(name string, resource corev1.ResourceName) int64 {
		amount := types[name].Resources[resource]
		return amount.Value()
	}
	g.Expect([]int64{count("g5.12xlarge", "nvidia.com/gpu"), count("m5.large", "nvidia.com/gpu"), count("inf2.xlarge", "aws.amazon.com/neuroncore")}).
		To(HaveExactElements(int64(4), int64(0), int64(2)))
	g.Expect(types["m5.large"].Price).To(Equal(0.096))
	g.Expect(FamiliesIn("us-east-1")).To(And(HaveKeyWithValue("use1-az1", ContainElement("m5")), HaveKeyWithValue("use1-az3", Not(ContainElement("m5")))))
}
