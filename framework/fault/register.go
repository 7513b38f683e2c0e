package fault

import (
	_ "embed" // for the CRD
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0 object crd paths=. output:crd:dir=.

// GroupVersion is the API group and version of a Fault.
var GroupVersion = schema.GroupVersion{Group: "sawhorse.test", Version: "v1alpha1"}

// AddToScheme registers Fault and FaultList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Fault{}, &FaultList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

//go:embed sawhorse.test_faults.yaml
var crdManifest []byte

// CRD returns the definition of Fault, which rejects on admission a fault that makes no sense.
func CRD() (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.UnmarshalStrict(crdManifest, crd); err != nil {
		return nil, fmt.Errorf("reading the Fault CRD: %w", err)
	}
	return crd, nil
}
