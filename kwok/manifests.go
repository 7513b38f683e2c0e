package kwok

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var (
	//go:embed manifests/controller.yaml
	controllerManifest []byte
	//go:embed manifests/cloud.yaml
	cloudManifest []byte
)

// Manifests returns the Deployments kube-system/karpenter and kube-system/sawhorse-cloud, each after its
// service account and RBAC. They run /controller and /cloud from an image that the nodes already have.
func Manifests(image string) ([]*unstructured.Unstructured, error) {
	all := bytes.Join([][]byte{controllerManifest, cloudManifest}, []byte("---\n"))
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(all))
	var objects []*unstructured.Unstructured
	for {
		object := &unstructured.Unstructured{}
		if err := documents.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the fake cloud's manifests: %w", err)
		}
		containers, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
		if list, ok := containers.([]any); ok {
			list[0].(map[string]any)["image"] = image
		}
		objects = append(objects, object)
	}
}
