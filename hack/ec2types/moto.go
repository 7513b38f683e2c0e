package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// description is the part that matters of EC2's answer to DescribeInstanceTypes.
type description struct {
	Hypervisor            string
	SupportedUsageClasses []string
	VCpuInfo              struct{ DefaultVCpus int }
	MemoryInfo            struct{ SizeInMiB int }
	ProcessorInfo         struct {
		Manufacturer             string
		SupportedArchitectures   []string
		SustainedClockSpeedInGhz float64
	}
	NetworkInfo struct {
		DefaultNetworkCardIndex, Ipv4AddressesPerInterface int
		EncryptionInTransitSupported                       bool
		NetworkCards                                       []struct{ MaximumNetworkInterfaces int }
		EfaInfo                                            struct{ MaximumEfaInterfaces int }
	}
	EbsInfo struct {
		AttachmentLimitType, EbsOptimizedSupport string
		MaximumEbsAttachments                    int
		EbsOptimizedInfo                         struct{ MaximumBandwidthInMbps int }
	}
	InstanceStorageInfo struct {
		NvmeSupport   string
		TotalSizeInGB int
	}
	GpuInfo                  struct{ Gpus []device }
	InferenceAcceleratorInfo struct{ Accelerators []device }
	NeuronInfo               struct{ NeuronDevices []device }
}

type device struct {
	Manufacturer, Name string
	Count              int
	MemoryInfo         struct{ SizeInMiB int }
	CoreInfo           struct{ Count int }
}

func (d description) arch() string {
	for _, name := range d.ProcessorInfo.SupportedArchitectures {
		if arch := map[string]string{"x86_64": "amd64", "arm64": "arm64"}[name]; arch != "" {
			return arch
		}
	}
	return ""
}

func (d description) cells() map[string]string {
	network, disks := d.NetworkInfo, d.InstanceStorageInfo
	cells := map[string]string{
		"spot":        strconv.FormatBool(slices.Contains(d.SupportedUsageClasses, "spot")),
		"arch":        d.arch(),
		"enis":        count(network.NetworkCards[network.DefaultNetworkCardIndex].MaximumNetworkInterfaces),
		"addresses":   count(network.Ipv4AddressesPerInterface),
		"volumes":     count(d.EbsInfo.MaximumEbsAttachments),
		"local-disks": count(disks.TotalSizeInGB),

		"instance-cpu":                             count(d.VCpuInfo.DefaultVCpus),
		"instance-memory":                          count(d.MemoryInfo.SizeInMiB),
		"instance-cpu-manufacturer":                labelValue(d.ProcessorInfo.Manufacturer),
		"instance-cpu-sustained-clock-speed-mhz":   megahertz(d.ProcessorInfo.SustainedClockSpeedInGhz),
		"instance-hypervisor":                      d.Hypervisor,
		"instance-encryption-in-transit-supported": strconv.FormatBool(network.EncryptionInTransitSupported),
		"vpc.amazonaws.com/efa":                    count(network.EfaInfo.MaximumEfaInterfaces),
	}
	if d.EbsInfo.AttachmentLimitType == "shared" {
		// The spare network interface that the VPC's network plugin keeps takes the place of a volume.
		cells["volumes"] = count(d.EbsInfo.MaximumEbsAttachments - 1)
	}
	if d.EbsInfo.EbsOptimizedSupport == "default" {
		cells["instance-ebs-bandwidth"] = count(d.EbsInfo.EbsOptimizedInfo.MaximumBandwidthInMbps)
	}
	if disks.NvmeSupport != "unsupported" {
		cells["instance-local-nvme"] = count(disks.TotalSizeInGB)
	}
	label := func(kind string, d device) {
		cells["instance-"+kind+"-manufacturer"], cells["instance-"+kind+"-name"] = labelValue(d.Manufacturer), labelValue(d.Name)
		cells["instance-"+kind+"-count"] = strconv.Itoa(d.Count) // A type with part of a GPU counts 0.
	}
	for _, gpu := range d.GpuInfo.Gpus {
		label("gpu", gpu)
		cells["instance-gpu-memory"] = count(gpu.MemoryInfo.SizeInMiB)
		cells[map[string]string{"NVIDIA": "nvidia.com/gpu", "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}[gpu.Manufacturer]] = count(gpu.Count)
	}
	for _, accelerator := range d.InferenceAcceleratorInfo.Accelerators {
		label("accelerator", accelerator)
	}
	for _, neuron := range d.NeuronInfo.NeuronDevices {
		neuron.Manufacturer = "AWS"
		label("accelerator", neuron)
		cells["aws.amazon.com/neuron"], cells["aws.amazon.com/neuroncore"] = count(neuron.Count), count(neuron.Count*neuron.CoreInfo.Count)
	}
	return cells
}

// familiesByZone has a row for each zone: its region, its ID, and the families that EC2 offers there.
func familiesByZone(resources string) (rows [][]string, err error) {
	dir := filepath.Join(resources, "instance_type_offerings", "availability-zone-id")
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		region, _, _ := strings.Cut(file.Name(), ".")
		var offerings []struct{ InstanceType, Location string }
		if err := readJSON(filepath.Join(dir, region+".json"), &offerings); err != nil {
			return nil, err
		}
		families := map[string][]string{}
		for _, offering := range offerings {
			family, _, _ := strings.Cut(offering.InstanceType, ".")
			families[offering.Location] = append(families[offering.Location], family)
		}
		for _, zone := range slices.Sorted(maps.Keys(families)) {
			slices.Sort(families[zone])
			rows = append(rows, []string{region, zone, strings.Join(slices.Compact(families[zone]), " ")})
		}
	}
	return rows, nil
}

// readJSON reads a file of moto's, which its releases compress and its repository does not.
func readJSON[T any](path string, into *T) error {
	file, err := os.Open(path)
	compressed := errors.Is(err, fs.ErrNotExist)
	if compressed {
		file, err = os.Open(path + ".gz")
	}
	if err != nil {
		return fmt.Errorf("%w; name the directory that holds moto's ec2 folder", err)
	}
	defer file.Close()
	var text io.Reader = file
	if compressed {
		if text, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	if err := json.NewDecoder(text).Decode(into); err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}
