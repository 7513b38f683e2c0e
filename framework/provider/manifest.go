package provider

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// Manifest is the NodeClass in a YAML or JSON file, with $VAR and ${VAR} filled in from the environment.
func Manifest(path string) Source {
	return func() (*unstructured.Unstructured, error) {
		templates, err := manifest.LoadTemplates(path)
		if err != nil {
			return nil, err
		}
		pool, _ := templates.NodePool() // which only helps to choose among several
		return templates.NodeClass(pool)
	}
}

// ReadNodePool reads the NodePool in a file, as Manifest reads a NodeClass.
func ReadNodePool(path string) (*karpv1.NodePool, error) {
	templates, err := manifest.LoadTemplates(path)
	if err != nil {
		return nil, err
	}
	return templates.NodePool()
}
