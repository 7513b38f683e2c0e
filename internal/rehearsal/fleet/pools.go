package fleet

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// The API groups of the NodeClasses that get more than generic treatment.
const (
	AWS         = "karpenter.k8s.aws"
	EKSAutoMode = "eks.amazonaws.com"
	Azure       = "karpenter.azure.com"
	GCP         = "karpenter.k8s.gcp"
	KWOK        = "karpenter.kwok.sh"
)

// Pool is a NodePool as its file has it.
type Pool struct {
	*karpv1.NodePool
	Class Class
	// Source tells the place of a field.
	Source manifest.Document
}

// Class is a NodeClass, with those of its settings that decide which pods fit. Each is zero unless it is stated.
type Class struct {
	karpv1.NodeClassReference
	Disk    resource.Quantity
	MaxPods int64
	Windows bool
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
	group, _, _ = strings.Cut(cmp.Or(group, map[string]string{"EC2NodeClass": AWS, "AKSNodeClass": Azure, "KWOKNodeClass": KWOK}[kind]), "/")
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
	switch class, inFiles := a.classNamed(ref.Kind, ref.Name); {
	case ref.Group == KWOK:
	case inFiles:
		a.notes.Substituted.Add("%s %s is simulated%s", ref.Kind, ref.Name, pool.Class.read(mappingAt(class.Object, "spec")))
	default:
		a.notes.Substituted.Add("%s %s is not in the files, and is simulated with no settings", ref.Kind, ref.Name)
	}
	put(d.Object, fields{"group": KWOK, "kind": "KWOKNodeClass", "name": kwokClassName(ref.Kind, ref.Name)}, path...)
	if len(pool.Spec.Template.Spec.StartupTaints) > 0 {
		a.notes.Substituted.Add("Startup taints lift 3s after a node is Ready, whether or not their agent is in the files")
	}
	object.Pool = pool
	return nil
}

// read takes the settings from any provider's spec, and names those that it found.
func (c *Class) read(spec fields) (found string) {
	var sizes []string
	for _, device := range mappingsAt(spec, "blockDeviceMappings") {
		sizes = append(sizes, textAt(device, "ebs", "volumeSize"))
		if device["rootVolume"] == true {
			sizes = sizes[len(sizes)-1:]
			break
		}
	}
	for _, disk := range mappingsAt(spec, "disks") {
		sizes = append(sizes, fmt.Sprint(disk["sizeGiB"], "Gi"))
	}
	for _, text := range append(sizes, textAt(spec, "ephemeralStorage", "size"), fmt.Sprint(spec["osDiskSizeGB"], "G")) {
		if size, err := resource.ParseQuantity(text); err == nil && size.Cmp(c.Disk) > 0 {
			c.Disk = size
		}
	}
	for _, kubelet := range []fields{spec, mappingAt(spec, "kubelet"), mappingAt(spec, "kubeletConfiguration")} {
		if most, stated := kubelet["maxPods"].(int64); stated {
			c.MaxPods = most
		}
	}
	c.Windows = strings.Contains(strings.ToLower(textAt(spec, "amiFamily")+textAt(spec, "imageFamily")+
		textAt(lo.FirstOrEmpty(mappingsAt(spec, "amiSelectorTerms")), "alias")), "windows")
	if !c.Disk.IsZero() {
		found += ", with a disk of " + c.Disk.String()
	}
	if c.MaxPods > 0 {
		found += fmt.Sprint(", with maxPods of ", c.MaxPods)
	}
	if c.Windows {
		found += ", with Windows"
	}
	return found
}
