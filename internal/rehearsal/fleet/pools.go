package fleet

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// KWOK is the API group of the fake cloud's own NodeClass.
const KWOK = clouds.KWOKGroup

// Pool is a NodePool as its file has it.
type Pool struct {
	*karpv1.NodePool
	Class Class
	// Source tells the place of a field.
	Source manifest.Document
}

// Class is the NodeClass of a pool.
type Class struct {
	karpv1.NodeClassReference
	// Versions are in the order in which they are applied.
	Versions []ClassVersion
}

// ClassVersion is a NodeClass as one file has it. It is zero for one that the first files lack, and for a KWOKNodeClass.
type ClassVersion struct {
	// Image is how the fake cloud tells it from the other versions.
	Image  string
	Source *manifest.Document
}

// findClassVersions gives each pool every version of its NodeClass.
func (a *adapter) findClassVersions(batches [][]manifest.Document) {
	for _, pool := range a.Pools {
		class := &pool.Class
		for _, batch := range batches {
			for _, d := range batch {
				if d.GetKind() == class.Kind && isForeignClass(d.Unstructured) && a.filled(d.GetName()) == a.filled(class.Name) {
					class.Versions = append(class.Versions, ClassVersion{digest(d.Object["spec"]), &d})
				}
			}
			if len(class.Versions) == 0 {
				class.Versions = []ClassVersion{{}}
			}
		}
	}
}

func isForeignClass(object *unstructured.Unstructured) bool {
	return strings.HasSuffix(object.GetKind(), "NodeClass") && rank(object) < 0
}

// kwokClassName keeps apart the classes of two providers, and fits in a label.
func kwokClassName(kind, name string) string {
	if kind == "KWOKNodeClass" {
		return name
	}
	if name = strings.ToLower(kind) + "-" + name; len(name) > 63 {
		return fmt.Sprintf("%.50s%s", name, digest(name))
	}
	return name
}

// kwokClass has the digest of the spec as its image, so that an edit of the class makes its nodes drift.
func (a *adapter) kwokClass(d manifest.Document) *Object {
	class := blank("KWOKNodeClass", "", kwokClassName(d.GetKind(), a.filled(d.GetName())))
	class.SetAnnotations(map[string]string{"sawhorse.test/image": digest(d.Object["spec"])})
	return &Object{Unstructured: class, Place: d.Place()}
}

// classNamed returns the first NodeClass of that name in the files. An empty kind matches any.
func (a *adapter) classNamed(kind, name string) (manifest.Document, bool) {
	return lo.Find(a.documents, func(d manifest.Document) bool {
		return strings.HasSuffix(d.GetKind(), "NodeClass") && (kind == "" || d.GetKind() == kind) && a.filled(d.GetName()) == a.filled(name)
	})
}

// upgrade brings an object to the version that the cluster serves.
func (a *adapter) upgrade(d manifest.Document, k kind) {
	old := d.GroupVersionKind().Version
	if old == k.Version {
		return
	}
	a.notes.Substituted.Add("%s is read as %s, where its file says %s", nameOf(d.Unstructured), k.Version, old)
	d.SetGroupVersionKind(k.GroupVersionKind)
	if selector := mappingAt(d.Object, "spec", "selector"); k.Kind == "PodDisruptionBudget" && len(selector) == 0 {
		drop(mappingAt(d.Object, "spec"), "selector") // an empty one selected no pod in v1beta1, and selects all in v1
	}
	if k.Kind != "NodePool" {
		return
	}
	disruption := mappingAt(d.Object, "spec", "disruption")
	if disruption["consolidationPolicy"] == "WhenUnderutilized" {
		disruption["consolidationPolicy"] = string(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized)
	}
	if expiry := disruption["expireAfter"]; expiry != nil {
		put(d.Object, expiry, "spec", "template", "spec", "expireAfter")
		drop(disruption, "expireAfter")
	}
}

// completeClassRef works out the group and kind, which older NodePools may leave out.
func (a *adapter) completeClassRef(d manifest.Document) {
	ref := mappingAt(d.Object, "spec", "template", "spec", "nodeClassRef")
	if ref == nil {
		return
	}
	group, kind := cmp.Or(textAt(ref, "group"), textAt(ref, "apiVersion")), textAt(ref, "kind")
	if class, found := a.classNamed(kind, textAt(ref, "name")); found {
		group, kind = cmp.Or(group, class.GetAPIVersion()), class.GetKind()
	}
	group, _, _ = strings.Cut(cmp.Or(group, map[string]string{"EC2NodeClass": clouds.AWSGroup, "AKSNodeClass": clouds.AzureGroup, "KWOKNodeClass": KWOK}[kind]), "/")
	ref["group"], ref["kind"] = group, cmp.Or(kind, "NodeClass")
	drop(ref, "apiVersion")
}

func (a *adapter) adaptPool(d manifest.Document, object *Object) error {
	path := []string{"spec", "template", "spec", "nodeClassRef"}
	pool := &Pool{NodePool: object.typed.(*karpv1.NodePool), Source: d}
	ref := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef)
	if ref.Name == "" {
		return d.Errorf(path, "the NodePool %s names no NodeClass; any will do, and it need not be in the files", pool.Name)
	}
	if replicas := lo.FromPtr(pool.Spec.Replicas); replicas > mostNodes {
		return tooMany(d, replicas, "nodes", mostNodes, "spec", "replicas")
	}
	if valueAt(d.Object, "spec", "disruption", "consolidateAfter") == nil { // which would read as Never
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
	}
	pool.Class.NodeClassReference = ref
	switch _, inFiles := a.classNamed(ref.Kind, ref.Name); {
	case ref.Group == KWOK:
	case inFiles:
		a.notes.Substituted.Add("%s %s is simulated by its image family, disks, kubelet settings and subnets", ref.Kind, ref.Name)
	default:
		a.notes.Substituted.Add("%s %s is not in the files, and is simulated with its provider's defaults", ref.Kind, ref.Name)
	}
	put(d.Object, fields{"group": KWOK, "kind": "KWOKNodeClass", "name": kwokClassName(ref.Kind, ref.Name)}, path...)
	if len(pool.Spec.Template.Spec.StartupTaints) > 0 {
		a.notes.Substituted.Add("Startup taints lift 3s after a node is Ready, whether or not their agent is in the files")
	}
	object.Pool = pool
	return nil
}
