package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const defaultClass = "storageclass.kubernetes.io/is-default-class"

// The classes that a claim is given where its own will not do.
const (
	// fallbackClass makes a disk in the zone of its first pod.
	fallbackClass = "sawhorse"
	sharedClass   = "sawhorse-shared"
	// refusingClass makes no volume.
	refusingClass = "sawhorse-refused"
)

// claimsIn returns the specs of the claims that an object is, or has templates for.
func claimsIn(object *unstructured.Unstructured) []fields {
	claims := mappingsAt(object.Object, "spec", "volumeClaimTemplates")
	if k := kinds[rank(object)]; k.Kind == "PersistentVolumeClaim" {
		claims = append(claims, object.Object)
	} else if k.pod != nil {
		for _, volume := range mappingsAt(mappingAt(object.Object, k.pod...), "spec", "volumes") {
			claims = append(claims, mappingAt(volume, "ephemeral", "volumeClaimTemplate"))
		}
	}
	return lo.FilterMap(claims, func(claim fields, _ int) (fields, bool) {
		return mappingAt(claim, "spec"), mappingAt(claim, "spec") != nil
	})
}

// completeStorage sees to it that every claim of an object exists, and binds if it would in the user's cluster.
func (a *adapter) completeStorage(batch int, object *Object) {
	for _, claim := range claimsIn(object.Unstructured) {
		a.bind(batch, object.Unstructured, claim)
	}
	if object.Workload == nil {
		return
	}
	templates := lo.Map(mappingsAt(object.Object, "spec", "volumeClaimTemplates"), func(t fields, _ int) string { return textAt(t, "metadata", "name") })
	for _, volume := range object.Workload.Pod.Volumes {
		if volume.PersistentVolumeClaim == nil || slices.Contains(templates, volume.Name) {
			continue
		}
		claim := blank("PersistentVolumeClaim", object.GetNamespace(), volume.PersistentVolumeClaim.ClaimName)
		mode := corev1.ReadWriteMany
		if object.Workload.Replicas == 1 {
			mode = corev1.ReadWriteOnce
		}
		claim.Object["spec"] = fields{
			"accessModes": []any{string(mode)}, "resources": fields{"requests": fields{"storage": "1Gi"}}, "storageClassName": fallbackClass,
		}
		if a.supply(batch, claim, true) {
			a.bind(batch, claim, mappingAt(claim.Object, "spec"))
		}
	}
}

func (a *adapter) bind(batch int, owner *unstructured.Unstructured, claim fields) {
	if a.known[NameOf("PersistentVolume", "", textAt(claim, "volumeName"))] != nil || a.hasVolumeFor(claim) {
		return
	}
	name := textAt(claim, "storageClassName")
	if name == "" {
		name = cmp.Or(a.defaultStorageClass(), fallbackClass)
	}
	class := a.known[NameOf("StorageClass", "", name)]
	if class == nil {
		class = &Object{Unstructured: newClass(name, diskProvisioner, waitsForPod)}
	}
	modes, _, _ := unstructured.NestedStringSlice(claim, "accessModes")
	manyWrite, manyRead := slices.Contains(modes, string(corev1.ReadWriteMany)), slices.Contains(modes, string(corev1.ReadOnlyMany))
	used := class.Unstructured
	switch isCloudDisk := cloudDisks.have(class.GetAnnotations()[provisionerAnnotation]); {
	case isCloudDisk && manyWrite && claim["volumeMode"] != string(corev1.PersistentVolumeBlock):
		a.notes.Warnings.Add("%s asks for ReadWriteMany of the %s, whose disks cannot be shared, so it gets no volume", nameOf(owner), class)
		used = newClass(refusingClass, noProvisioner, string(storagev1.VolumeBindingImmediate))
	case !isCloudDisk && (manyWrite || manyRead) && class.Object["provisioner"] == diskProvisioner:
		a.notes.Substituted.Add("%s is shared, so its volume is in no zone", nameOf(owner))
		used = newClass(sharedClass, sharedProvisioner, waitsForPod)
	case claim["volumeName"] != nil && placesAtOnce(used):
		used = newClass(fallbackClass, diskProvisioner, waitsForPod)
		fallthrough
	case claim["volumeName"] != nil:
		a.notes.Warnings.Add("Claims are bound to PersistentVolumes that the files lack, so each gets a new one in whatever zone suits its pod; add `kubectl get pv -o yaml`")
	}
	drop(claim, "volumeName", "selector")
	claim["storageClassName"] = used.GetName()
	a.supply(batch, used, !strings.HasPrefix(used.GetName(), fallbackClass))
}

func newClass(name, provisioner, bindingMode string) *unstructured.Unstructured {
	class := blank("StorageClass", "", name)
	class.Object["provisioner"], class.Object["volumeBindingMode"] = provisioner, bindingMode
	return class
}

// hasVolumeFor reports whether a claim asks for a volume like one in the files: by a selector, by having no class, or by
// a class that is only a name, which a free volume has too.
func (a *adapter) hasVolumeFor(claim fields) bool {
	name := textAt(claim, "storageClassName")
	static := claim["storageClassName"] == "" || claim["selector"] != nil
	if claim["volumeName"] != nil || !static && (name == "" || a.known[NameOf("StorageClass", "", name)] != nil) {
		return false
	}
	return lo.SomeBy(lo.Values(a.known), func(o *Object) bool {
		return isVolumeOf(o.Unstructured, name) && (static || valueAt(o.Object, "spec", "claimRef") == nil)
	})
}

func (a *adapter) defaultStorageClass() string {
	return lo.Min(lo.FilterMap(lo.Values(a.known), func(o *Object, _ int) (string, bool) {
		return o.GetName(), o.GetKind() == "StorageClass" && o.GetAnnotations()[defaultClass] == "true"
	}))
}
