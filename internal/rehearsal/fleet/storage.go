package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	csiDriver    = "csi.sawhorse.test"
	defaultClass = "storageclass.kubernetes.io/is-default-class"
	// fallbackClass is the class of claims that name none, where the files have no default.
	fallbackClass = "sawhorse"
)

// IsZoneLabel reports whether a key is Kubernetes' for the name of a zone, or a storage driver's.
func IsZoneLabel(key string) bool {
	return key == corev1.LabelFailureDomainBetaZone || strings.HasPrefix(key, "topology.") && strings.HasSuffix(key, "/zone")
}

// zonalTerms reduces the terms of a topology to their zones, which it notes.
func (a *adapter) zonalTerms(terms []fields, expressions string) []any {
	return lo.FilterMap(terms, func(term fields, _ int) (any, bool) {
		zonal, found := lo.Find(mappingsAt(term, expressions), func(e fields) bool { return IsZoneLabel(textAt(e, "key")) })
		if found {
			zones, _, _ := unstructured.NestedStringSlice(zonal, "values")
			zonal["key"], a.VolumeZones = corev1.LabelTopologyZone, append(a.VolumeZones, zones...)
		}
		return fields{expressions: []any{zonal}}, found
	})
}

func (a *adapter) adaptStorageClass(class *unstructured.Unstructured) {
	if class.Object["volumeBindingMode"] != string(storagev1.VolumeBindingWaitForFirstConsumer) {
		a.notes.Substituted.Add("%s binds a claim when its first pod is placed, and not at once", nameOf(class))
	}
	drop(class.Object, "parameters", "mountOptions")
	class.Object["allowedTopologies"] = a.zonalTerms(mappingsAt(class.Object, "allowedTopologies"), "matchLabelExpressions")
	provisionZonally(class)
}

func provisionZonally(class *unstructured.Unstructured) *unstructured.Unstructured {
	class.Object["provisioner"], class.Object["volumeBindingMode"] = csiDriver, string(storagev1.VolumeBindingWaitForFirstConsumer)
	return class
}

func (a *adapter) adaptVolume(volume *unstructured.Unstructured) {
	given := mappingAt(volume.Object, "spec")
	spec := lo.PickByKeys(given, []string{"capacity", "accessModes", "storageClassName", "volumeMode", "claimRef"})
	drop(mappingAt(spec, "claimRef"), "uid", "resourceVersion")
	if terms := a.zonalTerms(mappingsAt(given, "nodeAffinity", "required", "nodeSelectorTerms"), "matchExpressions"); len(terms) > 0 {
		put(spec, terms, "nodeAffinity", "required", "nodeSelectorTerms")
	}
	spec["csi"] = fields{"driver": csiDriver, "volumeHandle": digest(volume.GetName())}
	volume.Object["spec"] = spec
}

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

// completeStorage sees to it that every claim of an object exists, and will bind.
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
		claim.Object["spec"] = fields{"accessModes": []any{string(mode)}, "resources": fields{"requests": fields{"storage": "1Gi"}}}
		if a.supply(batch, claim, true) {
			a.bind(batch, claim, mappingAt(claim.Object, "spec"))
		}
	}
}

func (a *adapter) bind(batch int, owner *unstructured.Unstructured, claim fields) {
	a.notes.Substituted.Add("Volumes are those of the fake cloud's driver, whatever their class: each is in one zone, and a node takes 8")
	if a.known[NameOf("PersistentVolume", "", textAt(claim, "volumeName"))] != nil || a.hasVolumeFor(claim) {
		return
	}
	drop(claim, "volumeName", "selector")
	class := textAt(claim, "storageClassName")
	if class == "" {
		class = cmp.Or(a.defaultStorageClass(), fallbackClass)
	}
	claim["storageClassName"] = class
	a.supply(batch, provisionZonally(blank("StorageClass", "", class)), true)

	modes, _, _ := unstructured.NestedStringSlice(claim, "accessModes")
	if owner.GetKind() == "PersistentVolumeClaim" && lo.Some(modes, []string{string(corev1.ReadWriteMany), string(corev1.ReadOnlyMany)}) {
		a.notes.Substituted.Add("%s is shared, so its volume is in no zone", nameOf(owner))
		volume := blank("PersistentVolume", "", "shared-"+digest(nameOf(owner)))
		volume.Object["spec"] = runtime.DeepCopyJSON(fields{
			"capacity": fields{"storage": valueAt(claim, "resources", "requests", "storage")}, "accessModes": claim["accessModes"], "storageClassName": class,
			"volumeMode": claim["volumeMode"], "claimRef": fields{"namespace": owner.GetNamespace(), "name": owner.GetName()},
		})
		a.adaptVolume(volume)
		a.supply(batch, volume, false)
		claim["volumeName"] = volume.GetName()
	}
}

// hasVolumeFor reports whether a claim asks, by having no class or by a selector, for a volume like one in the files.
func (a *adapter) hasVolumeFor(claim fields) bool {
	return claim["volumeName"] == nil && (claim["storageClassName"] == "" || claim["selector"] != nil) && lo.SomeBy(lo.Values(a.known), func(o *Object) bool {
		return o.GetKind() == "PersistentVolume" && textAt(o.Object, "spec", "storageClassName") == textAt(claim, "storageClassName")
	})
}

func (a *adapter) defaultStorageClass() string {
	return lo.Min(lo.FilterMap(lo.Values(a.known), func(o *Object, _ int) (string, bool) {
		return o.GetName(), o.GetKind() == "StorageClass" && o.GetAnnotations()[defaultClass] == "true"
	}))
}
