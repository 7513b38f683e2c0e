package instancetypes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
)

// How the clouds name their instance types.
var (
	// The family, which has a category, a generation and attributes, and then the size.
	awsName = regexp.MustCompile(`^(([a-z]+)-?(\d+)([a-z0-9-]*))\.([a-z0-9-]+)$`)
	// The family, further letters, the CPUs and the version.
	azureName = regexp.MustCompile(`^(?i:standard)_([A-Z])([A-Z]*)(\d+).*?(?:_v(\d+))?$`)
	// The family, the shape and the CPUs.
	gcpName = regexp.MustCompile(`^([a-z]\d+[a-z]?)-([a-z]+)-(\d+)`)
)

// xenFamilies are those of AWS that came before Nitro.
var xenFamilies = strings.Fields("c1 c3 c4 d2 f1 g2 g3 g3s h1 i2 i3 m1 m2 m3 m4 p2 p3 r3 r4 t1 t2 x1 x1e")

// labelOf gives the value of a provider's label, if that follows from a type's name or size.
func labelOf(t pricelist.Type, key string) string {
	switch traitOf(key) {
	case name:
		return t.Name
	case cpus:
		return fmt.Sprint(t.Capacity.Cpu().Value())
	case memory:
		return fmt.Sprint(t.Capacity.Memory().Value() >> 20)
	case acceleratorCount:
		if names := accelerators(t.Capacity); len(names) > 0 {
			return t.Capacity.Name(names[0], "").String()
		}
		return ""
	default:
		_, rest, _ := strings.Cut(key, "/")
		return inName(t)[rest]
	}
}

func inName(t pricelist.Type) map[string]string {
	if parts := awsName.FindStringSubmatch(t.Name); parts != nil {
		family, attributes, size := parts[1], parts[4], parts[5]
		return map[string]string{
			"instance-family": family, "instance-category": parts[2], "instance-generation": parts[3], "instance-size": size,
			"instance-capability-flex": strconv.FormatBool(strings.HasSuffix(attributes, "-flex")),
			"instance-hypervisor":      lo.If(strings.HasPrefix(size, "metal"), "").ElseIf(slices.Contains(xenFamilies, family), "xen").Else("nitro"),
			"instance-cpu-manufacturer": lo.If(slices.Contains(t.Labels[corev1.LabelArchStable], "arm64"), "aws").
				ElseIf(strings.HasPrefix(attributes, "a") || slices.Contains([]string{"g5", "g6", "g6e", "gr6", "inf2", "p5"}, family), "amd").Else("intel"),
		}
	}
	if parts := azureName.FindStringSubmatch(t.Name); parts != nil {
		return map[string]string{"sku-family": parts[1], "sku-version": cmp.Or(parts[4], "1")}
	}
	if parts := gcpName.FindStringSubmatch(t.Name); parts != nil {
		return map[string]string{"instance-family": parts[1], "machine-family": parts[1], "instance-shape": parts[2], "instance-size": parts[3]}
	}
	return nil
}

// hasAccelerators reports whether a type of AWS has GPUs or the like.
func hasAccelerators(typeName string) bool {
	parts := awsName.FindStringSubmatch(typeName)
	return parts != nil && slices.Contains([]string{"g", "gr", "p", "inf", "trn", "dl"}, parts[2])
}

// cpusOfSize reads a size such as 4xlarge, or 16. It gives 0 for one that it cannot.
func cpusOfSize(size string) int64 {
	if times, ok := strings.CutSuffix(strings.Replace(size, "metal-", "", 1)+lo.Ternary(strings.HasSuffix(size, "xl"), "arge", ""), "xlarge"); ok {
		n, _ := strconv.ParseInt(cmp.Or(times, "1"), 10, 16)
		return 4 * n
	}
	n, _ := strconv.ParseInt(size, 10, 16)
	return cmp.Or(n, map[string]int64{"nano": 1, "micro": 1, "small": 1, "medium": 1, "large": 2, "metal": 96}[size])
}

func sizeOfCPUs(n int64) string {
	return cmp.Or(map[int64]string{1: "medium", 2: "large", 4: "xlarge"}[n], fmt.Sprint(n/4, "xlarge"))
}

// guessShape gives the CPUs of a type that no catalogue has, or 0, and the GiB of memory for each.
func guessShape(typeName string) (n, gib int64) {
	var class string
	if parts := awsName.FindStringSubmatch(typeName); parts != nil {
		n, class = cpusOfSize(parts[5]), parts[2]
	} else if parts := azureName.FindStringSubmatch(typeName); parts != nil {
		n, class = cpusOfSize(parts[3]), parts[1]
	} else if parts := gcpName.FindStringSubmatch(typeName); parts != nil && parts[2] != "highgpu" && parts[2] != "ultragpu" {
		n, class = cpusOfSize(parts[3]), parts[2]
	}
	return n, cmp.Or(map[string]int64{"c": 2, "F": 2, "highcpu": 1, "r": 8, "i": 8, "p": 10, "E": 8, "L": 8, "N": 8, "highmem": 8, "x": 16, "M": 28}[class], 4)
}
