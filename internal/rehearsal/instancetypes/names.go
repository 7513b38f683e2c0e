package instancetypes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/ec2"
)

// How the clouds that have no list of types here name theirs.
var (
	// The family, further letters, the CPUs, the features and the version.
	azureName = regexp.MustCompile(`^(?i:standard)_([A-Z])([A-Z]*)(\d+)(.*?)(?:_v(\d+))?$`)
	// The family, the shape and the CPUs.
	gcpName = regexp.MustCompile(`^([a-z]\d+[a-z]?)-([a-z]+)-(\d+)`)
)

// labelOf gives the value of a provider's label, if that follows from a type's name or size.
func labelOf(m clouds.Machine, key string) string {
	switch traitOf(key) {
	case name:
		return m.Name
	case cpus:
		return fmt.Sprint(m.CPUs)
	case memory:
		return fmt.Sprint(m.MemoryMiB)
	case acceleratorCount:
		if names := accelerators(m.Resources); len(names) > 0 {
			return m.Resources.Name(names[0], "").String()
		}
		return ""
	default:
		_, rest, _ := strings.Cut(key, "/")
		return nameLabels(m.Name)[rest]
	}
}

func nameLabels(typeName string) map[string]string {
	if parts := azureName.FindStringSubmatch(typeName); parts != nil {
		return map[string]string{"sku-family": parts[1], "sku-version": cmp.Or(parts[5], "1")}
	}
	if parts := gcpName.FindStringSubmatch(typeName); parts != nil {
		return map[string]string{"instance-family": parts[1], "machine-family": parts[1], "instance-shape": parts[2], "instance-size": parts[3]}
	}
	return ec2.NameLabels(typeName)
}

// familyOf is the same for types that differ only in size. Where the name does not tell, the memory for each CPU does.
func familyOf(m clouds.Machine) string {
	if parts := azureName.FindStringSubmatch(m.Name); parts != nil {
		return parts[1] + parts[2] + parts[4] + "v" + cmp.Or(parts[5], "1")
	}
	return cmp.Or(nameLabels(m.Name)["instance-family"], fmt.Sprint(m.MemoryMiB/max(m.CPUs, 1), "Mi"))
}

// suitsAzureFamily knows the memory of Azure's two most common families. Any other may have any.
func suitsAzureFamily(m clouds.Machine, family string) bool {
	gibPerCPU := m.MemoryMiB / m.CPUs >> 10
	return (family != "D" || gibPerCPU <= 4) && (family != "E" || gibPerCPU >= 6)
}

// isNewerFamily reports whether a type or family has a name like EC2's, and a family that the list of its types lacks.
func isNewerFamily(typeOrFamily string) bool {
	family, _, _ := strings.Cut(typeOrFamily, ".")
	return len(ec2.NameLabels(family+".large")) > 0 && !slices.ContainsFunc(ec2.Types(), func(t ec2.Type) bool { return t.Labels["instance-family"] == family })
}

// cpusOfSize reads a size such as 4xlarge, metal-24xl or 16. It gives 0 for one that it cannot.
func cpusOfSize(size string) int64 {
	if times, _, multiple := strings.Cut(strings.TrimPrefix(size, "metal-"), "xl"); multiple {
		n, _ := strconv.ParseInt(cmp.Or(times, "1"), 10, 16)
		return 4 * n
	}
	n, _ := strconv.ParseInt(size, 10, 16)
	return cmp.Or(n, map[string]int64{"nano": 1, "micro": 1, "small": 1, "medium": 1, "large": 2, "metal": 96}[size])
}

func sizeOfCPUs(n int64) string {
	return cmp.Or(map[int64]string{1: "medium", 2: "large", 4: "xlarge"}[n], fmt.Sprint(n/4, "xlarge"))
}

// guessShape gives the CPUs of a type that no list has, and the GiB of memory for each, as its name suggests.
func guessShape(typeName string) (n, gib int64) {
	var class string
	if labels := ec2.NameLabels(typeName); len(labels) > 0 {
		n, class = cpusOfSize(labels["instance-size"]), labels["instance-category"]
	} else if parts := azureName.FindStringSubmatch(typeName); parts != nil {
		n, class = cpusOfSize(parts[3]), parts[1]
		if strings.Contains(parts[4], "l") && class != "L" { // Azure's letter for low memory.
			return n, 2
		}
	} else if parts := gcpName.FindStringSubmatch(typeName); parts != nil && parts[2] != "highgpu" && parts[2] != "ultragpu" {
		n, class = cpusOfSize(parts[3]), parts[2]
	}
	perCPU := map[string]int64{"c": 2, "F": 2, "highcpu": 1, "r": 8, "i": 8, "p": 10, "E": 8, "L": 8, "N": 8, "highmem": 8, "x": 16, "M": 28}
	return cmp.Or(n, 16), cmp.Or(perCPU[class], 4)
}
