// Package ec2 lists AWS's instance types, from the extract that hack/ec2types makes of published data.
package ec2

import (
	_ "embed"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
)

var (
	// In typesCSV, a column that begins with "instance-" is a label, and one with a slash is a resource.
	// "like" names the family whose description a newer type has, but for its price and its network's limits.
	//go:embed types.csv
	typesCSV string
	//go:embed zones.csv
	zonesCSV string
)

// Type is an instance type.
type Type struct {
	clouds.Machine
	// Labels are the provider's own, without their domain.
	Labels map[string]string
	// Price is for an hour on demand in us-east-1, and 0 for a type that is not sold there.
	Price float64
	Spot  bool
}

// Types returns all instance types, which callers must not change.
func Types() []Type { return types() }

var types = sync.OnceValue(func() []Type {
	rows := records(typesCSV)
	return lo.Map(rows[1:], func(row []string, _ int) Type {
		cells := map[string]string{}
		for i, column := range rows[0] {
			cells[column] = row[i]
		}
		return typeOf(cells)
	})
})

func typeOf(cells map[string]string) Type {
	number := func(column string) int64 {
		n, _ := strconv.ParseInt(cells[column], 10, 64) // An empty cell is 0.
		return n
	}
	t := Type{
		Machine: clouds.Machine{
			Name: cells["name"], Arch: cells["arch"], CPUs: number("instance-cpu"), MemoryMiB: number("instance-memory"),
			ENIs: number("enis"), AddressesPerENI: number("addresses"), Volumes: number("volumes"), LocalDisksGB: number("local-disks"),
			Resources: corev1.ResourceList{},
		},
		Labels: NameLabels(cells["name"]), Spot: cells["spot"] == "true",
	}
	t.Price, _ = strconv.ParseFloat(cells["price"], 64) // Likewise.
	for column, cell := range cells {
		switch {
		case cell == "" && column != "instance-hypervisor": // Bare metal has that label, with no value.
		case strings.HasPrefix(column, "instance-"):
			t.Labels[column] = cell
		case strings.Contains(column, "/"):
			t.Resources[corev1.ResourceName(column)] = resource.MustParse(cell)
		}
	}
	return t
}

// typeName has the family, which has a category and a generation, and then the size. A few families put their memory
// before the generation, as u-3tb1 does.
var typeName = regexp.MustCompile(`^(([a-z]+)(?:-\d+tb)?(\d+)[a-z0-9-]*)\.([a-z0-9-]+)$`)

// NameLabels returns the labels that follow from a type's name, without their domain. A name that is not like EC2's has none.
func NameLabels(name string) map[string]string {
	parts := typeName.FindStringSubmatch(name)
	if parts == nil {
		return map[string]string{}
	}
	return map[string]string{
		"instance-family": parts[1], "instance-category": parts[2], "instance-generation": parts[3], "instance-size": parts[4],
		"instance-capability-flex": strconv.FormatBool(strings.HasSuffix(parts[1], "-flex")),
	}
}

// FamiliesIn returns the families that each zone of a region offered when the data was published, by the zone's ID.
func FamiliesIn(region string) map[string][]string { return families()[region] }

var families = sync.OnceValue(func() map[string]map[string][]string {
	regions := map[string]map[string][]string{}
	for _, row := range records(zonesCSV) {
		if regions[row[0]] == nil {
			regions[row[0]] = map[string][]string{}
		}
		regions[row[0]][row[1]] = strings.Fields(row[2])
	}
	return regions
})

func records(text string) [][]string {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comment = '#'
	return lo.Must(reader.ReadAll())
}
