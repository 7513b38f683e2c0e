package fleet

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// The fake cloud's provisioners, and Kubernetes' name for none.
const (
	diskProvisioner   = "csi.sawhorse.test"
	sharedProvisioner = "shared.sawhorse.test"
	localProvisioner  = "local.sawhorse.test"
	noProvisioner     = "kubernetes.io/no-provisioner"

	// provisionerAnnotation holds a StorageClass's own provisioner.
	provisionerAnnotation = "sawhorse.test/provisioner"
	waitsForPod           = string(storagev1.VolumeBindingWaitForFirstConsumer)
)

// drivers are parts of the names of storage drivers that behave alike.
type drivers []string

var (
	cloudDisks      = drivers{"ebs.csi.", "aws-ebs", "disk.csi.azure.com", "azure-disk", "pd.csi.storage.gke.io", "gce-pd"}
	replicatedDisks = drivers{"rbd", "longhorn", "portworx"}
	fileSystems     = drivers{"efs", "fsx", "s3.csi.", "file.csi.azure.com", "azure-file", "blob.csi.", "filestore", "gcsfuse", "nfs", "smb.csi.", "cephfs"}
	localDisks      = drivers{"local", "hostpath", "lvm", "zfs", noProvisioner}
)

func (d drivers) have(name string) bool {
	return lo.SomeBy(d, func(part string) bool { return strings.Contains(name, part) })
}

// IsZoneLabel reports whether a key is Kubernetes' for the name of a zone, or a storage driver's.
func IsZoneLabel(key string) bool {
	return key == corev1.LabelFailureDomainBetaZone || strings.HasPrefix(key, "topology.") && strings.HasSuffix(key, "/zone")
}

// adaptStorageClass gives a class the provisioner of the fake cloud that behaves as its own does.
func (a *adapter) adaptStorageClass(class *unstructured.Unstructured) {
	own, parameters := textAt(class.Object, "provisioner"), mappingAt(class.Object, "parameters")
	zoneRedundant := lo.SomeBy(lo.Keys(parameters), func(key string) bool { return strings.HasSuffix(strings.ToUpper(textAt(parameters, key)), "_ZRS") })
	topologies := a.adaptTerms(class, mappingsAt(class.Object, "allowedTopologies"), "matchLabelExpressions")
	drop(class.Object, "parameters", "mountOptions")
	put(class.Object, own, "metadata", "annotations", provisionerAnnotation)
	class.Object["provisioner"], class.Object["allowedTopologies"] = diskProvisioner, topologies
	switch {
	case own == sharedProvisioner || fileSystems.have(own):
		class.Object["provisioner"] = sharedProvisioner
	case own == noProvisioner && lo.SomeBy(a.documents, func(d manifest.Document) bool { return isVolumeOf(d.Unstructured, class.GetName()) }):
		class.Object["provisioner"] = noProvisioner
	case localDisks.have(own):
		class.Object["provisioner"], class.Object["volumeBindingMode"] = localProvisioner, waitsForPod
		a.notes.Substituted.Add("A volume of %s is made on the node of its first pod, and is lost with that node", nameOf(class))
	case zoneRedundant || replicatedDisks.have(own) || parameters["zonal"] == "false":
		class.Object["parameters"] = fields{"zonal": "false"}
	case own != diskProvisioner && !cloudDisks.have(own):
		a.notes.Warnings.Add("The provisioner of %s, %s, is taken to make disks that are each in one zone", nameOf(class), own)
	}
	if placesAtOnce(class) {
		a.notes.Warnings.Add("%s binds at once, so each of its volumes gets a zone whatever its pod needs, and yours may get another", nameOf(class))
	}
}

// placesAtOnce reports whether a class ties a volume to a zone before its pod has a node.
func placesAtOnce(class *unstructured.Unstructured) bool {
	return class.Object["provisioner"] == diskProvisioner && class.Object["parameters"] == nil && class.Object["volumeBindingMode"] != waitsForPod
}

func isVolumeOf(object *unstructured.Unstructured, class string) bool {
	return object.GetKind() == "PersistentVolume" && textAt(object.Object, "spec", "storageClassName") == class
}

// adaptVolume keeps where a volume can be used, and whether it needs attaching.
func (a *adapter) adaptVolume(volume *unstructured.Unstructured) {
	given := mappingAt(volume.Object, "spec")
	spec := lo.PickByKeys(given, []string{"capacity", "accessModes", "storageClassName", "volumeMode", "claimRef"})
	drop(mappingAt(spec, "claimRef"), "uid", "resourceVersion")
	terms := mappingsAt(given, "nodeAffinity", "required", "nodeSelectorTerms")
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
		if zones := volume.GetLabels()[key]; zones != "" && len(terms) == 0 { // as volumes had before they had an affinity
			terms = []fields{{"matchExpressions": []any{fields{"key": key, "operator": "In", "values": lo.ToAnySlice(strings.Split(zones, "__"))}}}}
		}
	}
	affinity := a.adaptTerms(volume, terms, "matchExpressions")
	if len(affinity) > 0 {
		put(spec, affinity, "nodeAffinity", "required", "nodeSelectorTerms")
	}
	switch {
	case given["local"] != nil && len(affinity) > 0:
		spec["local"] = fields{"path": "/"}
	case given["local"] != nil || given["hostPath"] != nil:
		spec["hostPath"] = fields{"path": "/"}
	case given["nfs"] != nil || given["azureFile"] != nil || given["cephfs"] != nil || fileSystems.have(textAt(given, "csi", "driver")):
		spec["nfs"] = fields{"server": sharedProvisioner, "path": "/"}
	default:
		spec["csi"] = fields{"driver": diskProvisioner, "volumeHandle": digest(volume.GetName())}
	}
	volume.Object["spec"] = spec
}

// sameOnEveryNode are the keys of a topology that every node of the user's cluster satisfies.
var sameOnEveryNode = []string{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion, "eks.amazonaws.com/compute-type"}

// adaptTerms rewrites the terms of a topology for nodes that have no storage driver's labels, and notes their zones.
// It returns none if any node will do.
func (a *adapter) adaptTerms(owner *unstructured.Unstructured, terms []fields, field string) (adapted []any) {
	for _, term := range terms {
		expressions := slices.DeleteFunc(mappingsAt(term, field), func(e fields) bool { return slices.Contains(sameOnEveryNode, textAt(e, "key")) })
		forNoZone := false
		for _, expression := range expressions {
			values, _, _ := unstructured.NestedStringSlice(expression, "values")
			if key := textAt(expression, "key"); !IsZoneLabel(key) {
				a.notes.Substituted.Add("%s needs a node whose label %s fits, as it does in your cluster", nameOf(owner), key)
				continue
			}
			expression["key"], a.VolumeZones = corev1.LabelTopologyZone, append(a.VolumeZones, lo.Compact(values)...)
			forNoZone = slices.Equal(values, []string{""}) // Azure's term for machines in no zone, of which there are none here
		}
		if len(expressions) == 0 && term["matchFields"] == nil {
			return nil
		}
		if !forNoZone {
			term[field] = lo.ToAnySlice(lo.UniqBy(expressions, func(e fields) string { return digest(e) }))
			adapted = append(adapted, term)
		}
	}
	return adapted
}
