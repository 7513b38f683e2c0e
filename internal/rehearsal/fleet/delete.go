package fleet

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// madeLater are the kinds of which a running cluster has objects that are in no file, and whether they have a namespace.
var madeLater = map[string]bool{"Pod": true, "PersistentVolumeClaim": true, "Node": false, "NodeClaim": false, "Fault": false}

// Find returns the object that a manifest names, as the rehearsal's cluster has it.
func (f *Fleet) Find(named manifest.Document) (*Object, error) {
	d, a := asDeployment(copyOf(named)), newAdapter(nil, &report.Notes{})
	object := &Object{Unstructured: d.Unstructured, Place: d.Place()}
	namespaced, later := madeLater[d.GetKind()]
	switch i := rank(d.Unstructured); {
	case isForeignClass(d.Unstructured):
		object.Unstructured = blank("KWOKNodeClass", "", kwokClassName(d.GetKind(), a.filled(d.GetName())))
	case i >= 0:
		object.Unstructured, namespaced = blank(d.GetKind(), "", a.filled(d.GetName())), kinds[i].namespaced
	case !later:
		return nil, d.Errorf([]string{"kind"}, "a %s is not simulated, so it cannot be deleted", d.GetKind())
	}
	if namespaced {
		object.SetNamespace(cmp.Or(a.filled(d.GetNamespace()), metav1.NamespaceDefault))
	}
	if !later && !slices.ContainsFunc(slices.Concat(f.Batches...), func(given *Object) bool { return given.String() == object.String() }) {
		return nil, d.Errorf([]string{"metadata", "name"}, "there is no %s to delete; check its name and namespace", nameOf(named.Unstructured))
	}
	return object, nil
}
