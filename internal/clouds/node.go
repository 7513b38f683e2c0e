package clouds

import (
	"cmp"
	"math"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Machine is an instance type as its cloud advertises it. Only the name, the CPUs and the memory need be known.
type Machine struct {
	Name, Arch      string
	CPUs, MemoryMiB int64
	// ENIs and AddressesPerENI limit the pods of an EC2 instance.
	ENIs, AddressesPerENI int64
	// Volumes is how many disks can be attached, the root disk included.
	Volumes      int64
	LocalDisksGB int64
	// Resources are any others, such as GPUs. Pods and ephemeral-storage here replace the cloud's defaults.
	Resources corev1.ResourceList
}

// Sizing holds the flags of a provider that change the size of every node.
type Sizing struct {
	// VMMemoryOverhead is the share of a machine's memory that the kubelet never sees.
	VMMemoryOverhead float64
	// ReservedENIs are network interfaces that give pods no addresses.
	ReservedENIs int64
}

// DefaultVMMemoryOverhead is the same for AWS and Azure.
const DefaultVMMemoryOverhead = 0.075

// Node is what a machine comes to under a NodeClass.
type Node struct {
	Capacity corev1.ResourceList `json:"capacity"`
	// Reserved is the part of the capacity that pods cannot have.
	Reserved corev1.ResourceList `json:"reserved"`
	// VolumeLimit is how many volumes pods can attach, or 0 if that is not known.
	VolumeLimit int64 `json:"volumeLimit,omitempty"`
}

const (
	mebibyte = int64(1) << 20
	gibibyte = int64(1) << 30
	// kubeletMaxPods is Kubernetes' own default.
	kubeletMaxPods = 110
)

// sizes are a provider's defaults for one machine. CPU is in thousandths, and memory and disk are in bytes.
type sizes struct {
	memory, disk, pods, volumes               int64
	reservedCPU, reservedMemory, reservedDisk int64
	evictionMemory                            int64
	evictionDiskPercent                       float64
}

// Node follows the provider's arithmetic. A cloud that is not known reserves as little as Karpenter's KWOK provider.
func (c Cloud) Node(m Machine, class NodeClass, sizing Sizing) Node {
	var s sizes
	switch {
	case c.IsEC2():
		s = c.ec2Sizes(m, class, sizing)
	case c == Azure:
		s = azureSizes(m, class, sizing)
		// Its NodeClass has no such settings.
		class.KubeReserved, class.SystemReserved, class.EvictionHard = nil, nil, nil
	default:
		s = sizes{
			memory: m.MemoryMiB * mebibyte, disk: diskOf(m, class, 100*gibibyte), pods: podsOf(m, class, kubeletMaxPods),
			reservedCPU: 100, reservedMemory: 10 * mebibyte,
		}
	}
	capacity := lo.Assign(m.Resources, corev1.ResourceList{
		corev1.ResourceCPU: number(m.CPUs), corev1.ResourceMemory: bytes(s.memory),
		corev1.ResourceEphemeralStorage: bytes(s.disk), corev1.ResourcePods: number(s.pods),
	})
	if c == AWS && class.Windows() && m.AddressesPerENI > 0 {
		capacity["vpc.amazonaws.com/PrivateIPv4Address"] = number(m.AddressesPerENI - 1)
	}
	reserved := lo.Assign(corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.reservedCPU, resource.DecimalSI),
		corev1.ResourceMemory: bytes(s.reservedMemory), corev1.ResourceEphemeralStorage: bytes(s.reservedDisk),
	}, class.KubeReserved)
	reserve := func(name corev1.ResourceName, amount resource.Quantity) {
		sum := reserved[name].DeepCopy()
		sum.Add(amount)
		reserved[name] = sum
	}
	for name, amount := range class.SystemReserved {
		reserve(name, amount)
	}
	for name, threshold := range lo.Assign(map[corev1.ResourceName]Threshold{
		corev1.ResourceMemory: {Amount: bytes(s.evictionMemory)}, corev1.ResourceEphemeralStorage: {Percent: s.evictionDiskPercent},
	}, class.EvictionHard) {
		whole := capacity[name]
		reserve(name, threshold.Amount)
		reserve(name, bytes(int64(math.Ceil(float64(whole.Value())/100*threshold.Percent))))
	}
	return Node{Capacity: capacity, Reserved: lo.PickByKeys(reserved, lo.Keys(capacity)), VolumeLimit: s.volumes}
}

func (c Cloud) ec2Sizes(m Machine, class NodeClass, sizing Sizing) sizes {
	mebibytes := m.MemoryMiB
	if m.Arch == "arm64" {
		mebibytes -= 64 // Graviton keeps this for devices.
	}
	mebibytes -= int64(math.Ceil(float64(mebibytes) * sizing.VMMemoryOverhead))

	addressable := func(enis int64) int64 {
		switch {
		case m.ENIs == 0:
			return cmp.Or(m.Resources.Pods().Value(), kubeletMaxPods)
		case enis <= 0:
			return 0
		}
		return enis*(m.AddressesPerENI-1) + 2 // Two pods of every node use the host's address.
	}
	pods, disk := addressable(m.ENIs-sizing.ReservedENIs), 20*gibibyte
	bottlerocket := class.ImageFamily == "bottlerocket" || c == AutoMode
	switch {
	case c == AutoMode:
		pods, disk, class.Disks = min(pods, kubeletMaxPods), 80*gibibyte, 2
	case class.Windows():
		pods, disk = kubeletMaxPods, 50*gibibyte
	}
	if bottlerocket {
		class.PodsPerCore = 0
	}
	s := sizes{
		memory: mebibytes * mebibyte, disk: diskOf(m, class, disk), pods: podsOf(m, class, pods),
		reservedCPU: stepped(m.CPUs*1000, []step{{1000, 0.06}, {2000, 0.01}, {4000, 0.005}, {math.MaxInt64, 0.0025}}), reservedDisk: gibibyte,
		evictionMemory: 100 * mebibyte, evictionDiskPercent: 10,
	}
	if class.RAID0 && m.LocalDisksGB > 0 {
		s.disk = m.LocalDisksGB * 1e9
	}
	// Amazon Linux reserves memory for every pod that could get an address, whatever maxPods says.
	reservedFor := addressable(m.ENIs)
	if bottlerocket || class.Windows() {
		reservedFor = s.pods
	}
	s.reservedMemory = (255 + 11*reservedFor) * mebibyte
	if m.Volumes > 0 {
		s.volumes = max(m.Volumes-max(class.Disks, 1), 1)
	}
	return s
}

func azureSizes(m Machine, class NodeClass, sizing Sizing) sizes {
	const overlayMaxPods, mostDataDisks = 250, 32
	memorySteps := []step{{4 << 10, 0.25}, {8 << 10, 0.2}, {16 << 10, 0.1}, {128 << 10, 0.06}, {math.MaxInt64, 0.02}}
	return sizes{
		memory: int64(float64(m.MemoryMiB*mebibyte) * (1 - sizing.VMMemoryOverhead)),
		disk:   diskOf(m, class, 128e9), pods: podsOf(m, class, overlayMaxPods), volumes: min(2*m.CPUs, mostDataDisks),
		reservedCPU:    stepped(m.CPUs*1000, []step{{1000, 0.06}, {2000, 0.04}, {4000, 0.02}, {math.MaxInt64, 0.01}}),
		reservedMemory: stepped(m.MemoryMiB, memorySteps) * mebibyte, evictionMemory: 750 * mebibyte,
	}
}

func diskOf(m Machine, class NodeClass, usual int64) int64 {
	return cmp.Or(class.Disk.Value(), m.Resources.StorageEphemeral().Value(), usual)
}

func podsOf(m Machine, class NodeClass, usual int64) int64 {
	pods := lo.FromPtrOr(class.MaxPods, cmp.Or(m.Resources.Pods().Value(), usual))
	if class.PodsPerCore > 0 {
		return min(pods, class.PodsPerCore*m.CPUs)
	}
	return pods
}

// step is the share that is reserved of what lies between the step before and upTo.
type step struct {
	upTo  int64
	share float64
}

func stepped(amount int64, steps []step) (reserved int64) {
	from := int64(0)
	for _, s := range steps {
		if amount > from {
			reserved += int64(float64(min(amount, s.upTo)-from) * s.share)
		}
		from = s.upTo
	}
	return reserved
}

func bytes(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }

func number(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
