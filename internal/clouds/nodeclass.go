package clouds

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NodeClass holds those settings of any provider's NodeClass that decide where a node can be and which pods fit on it.
// Each is zero unless it is stated.
type NodeClass struct {
	// ImageFamily is in lower case, as in al2023, bottlerocket or windows2022.
	ImageFamily string
	// Architectures are those of the images in its status.
	Architectures []string
	// Disk is the one that pods use. With RAID0 they use the machine's local disks, if it has any.
	Disk  resource.Quantity
	RAID0 bool
	// Disks counts those that a node starts with, each of which takes the place of a volume.
	Disks int64

	MaxPods                      *int64
	PodsPerCore                  int64
	KubeReserved, SystemReserved corev1.ResourceList
	EvictionHard                 map[corev1.ResourceName]Threshold

	// Zones are those of the subnets in its status, each with its ID if that is given.
	Zones map[string]string
	// Subnets counts the subnets of a spec that names them all by ID.
	Subnets int
	// Reserves is set if it selects capacity reservations, and Reservations are those that its status lists.
	Reserves     bool
	Reservations []Reservation
}

// Threshold is an amount of a resource, or else a percentage of its capacity.
type Threshold struct {
	Amount  resource.Quantity
	Percent float64
}

// Reservation is a capacity reservation. A NodeClass does not tell its size.
type Reservation struct{ InstanceType, Zone string }

// Windows reports whether the nodes run Windows.
func (c NodeClass) Windows() bool { return strings.HasPrefix(c.ImageFamily, "windows") }

// ReadNodeClass reads a NodeClass of any provider. It also says which settings it could not follow.
func ReadNodeClass(object *unstructured.Unstructured) (class NodeClass, problems []string) {
	var r classReader
	root := field{value: object.Object}
	spec := root.at("spec")
	r.ImageFamily = cmp.Or(spec.at("amiFamily").text(), spec.at("imageFamily").text())
	for _, term := range spec.at("amiSelectorTerms").items() {
		family, _, _ := strings.Cut(term.at("alias").text(), "@")
		r.ImageFamily = cmp.Or(r.ImageFamily, family)
	}
	r.ImageFamily = strings.ToLower(r.ImageFamily)
	r.readDisks(spec)
	for _, kubelet := range []field{spec, spec.at("kubelet"), spec.at("kubeletConfiguration")} {
		r.readKubelet(kubelet)
	}
	r.readPlaces(spec, root.at("status"))
	r.readImages(root.at("status"))
	r.findUnfollowed(spec, root.at("status"))
	return r.NodeClass, r.problems
}

var kubeletSetting = regexp.MustCompile(`(?i)\b(max-?pods|(kube|system)-?reserved|eviction-?hard)\b`)

type classReader struct {
	NodeClass
	problems []string
}

func (r *classReader) readDisks(spec field) {
	r.RAID0 = spec.at("instanceStorePolicy").text() == "RAID0"
	devices := spec.at("blockDeviceMappings").items()
	r.Disks = int64(len(devices))
	podsDevice := "/dev/xvda"
	switch {
	case r.ImageFamily == "bottlerocket":
		podsDevice, r.Disks = "/dev/xvdb", max(r.Disks, 2)
	case r.Windows():
		podsDevice = "/dev/sda1"
	case r.ImageFamily == "custom" && len(devices) > 0:
		podsDevice = devices[len(devices)-1].at("deviceName").text()
	}
	for _, device := range devices {
		size, root := device.at("ebs").at("volumeSize"), device.at("rootVolume").value == true
		if size.value != nil && (root || cmp.Or(device.at("deviceName").text(), podsDevice) == podsDevice) {
			if r.Disk, _ = r.quantity(size, ""); root {
				break
			}
		}
	}
	sizes := map[string]field{"G": spec.at("osDiskSizeGB"), "": spec.at("ephemeralStorage").at("size")}
	for _, disk := range spec.at("disks").items() {
		if sizes["Gi"].value == nil || disk.at("boot").value == true {
			sizes["Gi"] = disk.at("sizeGiB")
		}
	}
	for unit, size := range sizes {
		if amount, stated := r.quantity(size, unit); stated {
			r.Disk = amount
		}
	}
}

func (r *classReader) readKubelet(kubelet field) {
	if most, stated := r.quantity(kubelet.at("maxPods"), ""); stated {
		r.MaxPods = new(most.Value())
	}
	if most, stated := r.quantity(kubelet.at("podsPerCore"), ""); stated {
		r.PodsPerCore = most.Value()
	}
	r.KubeReserved = lo.Assign(r.KubeReserved, r.resources(kubelet.at("kubeReserved")))
	r.SystemReserved = lo.Assign(r.SystemReserved, r.resources(kubelet.at("systemReserved")))
	for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		signal := kubelet.at("evictionHard").at("memory.available")
		if name == corev1.ResourceEphemeralStorage {
			signal = kubelet.at("evictionHard").at("nodefs.available")
		}
		if threshold, stated := r.threshold(signal); stated {
			r.EvictionHard = lo.Assign(r.EvictionHard, map[corev1.ResourceName]Threshold{name: threshold})
		}
	}
}

func (r *classReader) readPlaces(spec, status field) {
	for _, subnet := range status.at("subnets").items() {
		if zone := subnet.at("zone").text(); zone != "" {
			r.Zones = lo.Assign(r.Zones, map[string]string{zone: subnet.at("zoneID").text()})
		}
	}
	if terms := spec.at("subnetSelectorTerms").items(); lo.EveryBy(terms, func(term field) bool { return strings.HasPrefix(term.at("id").text(), "subnet-") }) {
		r.Subnets = len(terms)
	}
	r.Reserves = len(spec.at("capacityReservationSelectorTerms").items()) > 0
	for _, reservation := range status.at("capacityReservations").items() {
		r.Reservations = append(r.Reservations, Reservation{reservation.at("instanceType").text(), reservation.at("availabilityZone").text()})
	}
}

func (r *classReader) readImages(status field) {
	for _, image := range slices.Concat(status.at("amis").items(), status.at("images").items()) {
		for _, requirement := range image.at("requirements").items() {
			if requirement.at("key").text() == corev1.LabelArchStable {
				r.Architectures = lo.Union(r.Architectures, lo.Map(requirement.at("values").items(), func(value field, _ int) string { return value.text() }))
			}
		}
	}
}

func (r *classReader) findUnfollowed(spec, status field) {
	if setting := kubeletSetting.FindString(spec.at("userData").text()); setting != "" {
		r.problems = append(r.problems, fmt.Sprintf("spec.userData sets %s, which is not read; state it under spec.kubelet, where Karpenter also looks", setting))
	}
	for _, key := range []string{"networkInterfaces", "cpuOptions", "enclaveOptions", "placementGroupSelector", "connectionTracking"} {
		if spec.at(key).value != nil {
			r.problems = append(r.problems, fmt.Sprintf("spec.%s may rule out instance types that are launched here", key))
		}
	}
	for _, condition := range status.at("conditions").items() {
		if condition.at("type").text() == "Ready" && condition.at("status").text() == "False" {
			r.problems = append(r.problems, "its status says that it is not Ready, so it launches nothing in your cluster, though it does here")
		}
	}
}

func (r *classReader) resources(list field) corev1.ResourceList {
	found := corev1.ResourceList{}
	entries, _ := list.value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if amount, stated := r.quantity(list.at(name), ""); stated {
			found[corev1.ResourceName(name)] = amount
		}
	}
	return found
}

func (r *classReader) threshold(signal field) (Threshold, bool) {
	digits, isShare := strings.CutSuffix(signal.text(), "%")
	if percent, err := strconv.ParseFloat(digits, 64); isShare && err == nil && percent >= 0 && percent <= 100 {
		if percent == 100 { // The kubelet takes this as no threshold.
			percent = 0
		}
		return Threshold{Percent: percent}, true
	}
	amount, stated := r.quantity(signal, "")
	return Threshold{Amount: amount}, stated
}

func (r *classReader) quantity(f field, unit string) (resource.Quantity, bool) {
	if f.value == nil {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(f.text() + unit)
	if err != nil || amount.Sign() < 0 {
		r.problems = append(r.problems, fmt.Sprintf("%s is %q, so the default is used in its place; give a plain amount", f.path, f.text()))
		return resource.Quantity{}, false
	}
	return amount, true
}

// field is a value in a manifest. One that is missing, or below a value of the wrong type, is nil.
type field struct {
	path  string
	value any
}

func (f field) at(key string) field {
	entries, _ := f.value.(map[string]any)
	return field{strings.TrimPrefix(f.path+"."+key, "."), entries[key]}
}

func (f field) items() []field {
	items, _ := f.value.([]any)
	return lo.Map(items, func(item any, i int) field { return field{fmt.Sprintf("%s[%d]", f.path, i), item} })
}

func (f field) text() string {
	if f.value == nil {
		return ""
	}
	return fmt.Sprint(f.value)
}
