package instance

import (
	_ "embed" // for the CRD

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0 object crd paths=. output:crd:dir=.

// CRD is the manifest of the definition of Instance.
//
//go:embed cloud.sawhorse.test_instances.yaml
var CRD []byte

// GroupVersion is the API group and version of an Instance.
var GroupVersion = schema.GroupVersion{Group: "cloud.sawhorse.test", Version: "v1alpha1"}

// AddToScheme registers Instance and InstanceList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Instance{}, &InstanceList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
