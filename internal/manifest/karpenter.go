package manifest

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const nodePoolVersion = "karpenter.sh/v1"

var operators = []corev1.NodeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}

// Templates are the NodePools and NodeClasses of a file that holds nothing else, with their variables filled in.
type Templates struct {
	Pools, Classes []Document
}

// LoadTemplates is TemplatesOf for the file at a path.
func LoadTemplates(path string) (Templates, error) {
	documents, err := Load(path)
	if err != nil {
		return Templates{}, err
	}
	return TemplatesOf(documents...)
}

// TemplatesOf sorts documents by kind, and fills in their variables from the environment.
func TemplatesOf(documents ...Document) (t Templates, err error) {
	for _, d := range documents {
		if d, err = d.Strict(os.LookupEnv); err != nil {
			return Templates{}, err
		}
		switch kind := d.GetKind(); {
		case !d.IsManifest():
			return Templates{}, d.Errorf(nil, "this has no apiVersion and kind; expected a NodeClass or a NodePool")
		case kind == "NodePool":
			t.Pools = append(t.Pools, d)
		case strings.HasSuffix(kind, "NodeClass"):
			t.Classes = append(t.Classes, d)
		case kind == "Provisioner" || kind == "AWSNodeTemplate":
			return Templates{}, d.Errorf([]string{"kind"}, "%s is of an old API version, %s; migrate it to Karpenter v1", kind, d.GetAPIVersion())
		default:
			return Templates{}, d.Errorf([]string{"kind"}, "%s is the wrong kind; the file may hold only a NodeClass, such as an EC2NodeClass, and a NodePool", kind)
		}
	}
	return t, nil
}

// NodeClass returns the only NodeClass or, of several, the one that the pool uses. The pool may be nil.
func (t Templates) NodeClass(pool *karpv1.NodePool) (*unstructured.Unstructured, error) {
	classes := t.Classes
	if used := lo.FromPtr(pool).Spec.Template.Spec.NodeClassRef; used != nil && len(classes) > 1 {
		classes = lo.CoalesceSliceOrEmpty(lo.Filter(classes, func(d Document, _ int) bool { return d.GetName() == used.Name }), classes)
	}
	class, err := only("NodeClass", classes, t.Pools)
	return class.Unstructured, err
}

// NodePool returns the only NodePool, without its status.
func (t Templates) NodePool() (*karpv1.NodePool, error) {
	d, err := only("NodePool", t.Pools, t.Classes)
	if err != nil {
		return nil, err
	}
	if version := d.GetAPIVersion(); version != nodePoolVersion {
		return nil, d.Errorf([]string{"apiVersion"}, "%s is an old API version, or the wrong one; a NodePool must be %s", version, nodePoolVersion)
	}
	d.Unstructured = &unstructured.Unstructured{Object: lo.OmitByKeys(d.Object, []string{"status"})}
	pool := &karpv1.NodePool{}
	if err := d.Decode(pool); err != nil {
		return nil, err
	}
	for i, requirement := range pool.Spec.Template.Spec.Requirements {
		if !slices.Contains(operators, requirement.Operator) {
			return nil, d.Errorf([]string{"spec", "template", "spec", "requirements", strconv.Itoa(i), "operator"},
				"cannot be %q; the choices are %v", requirement.Operator, operators)
		}
	}
	return pool, nil
}

func only(kind string, wanted, others []Document) (Document, error) {
	switch {
	case len(wanted) == 1:
		return wanted[0], nil
	case len(wanted) > 1:
		return Document{}, wanted[1].Errorf(nil, "this is a second %s, after %q at %s; keep only the one to test", kind, wanted[0].GetName(), wanted[0].Place())
	case len(others) > 0:
		return Document{}, others[0].Errorf([]string{"kind"}, "%s is the wrong kind; expected a %s, and the file has none", others[0].GetKind(), kind)
	}
	return Document{}, fmt.Errorf("no %s was given", kind)
}
