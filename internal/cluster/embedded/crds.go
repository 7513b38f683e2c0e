package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// ReadCRDs adds the definitions in a file, or in the YAML and JSON files of a directory. It ignores other objects.
func (p *Provider) ReadCRDs(path string) error {
	before := len(p.CRDs)
	for _, file := range manifestsAt(path) {
		documents, err := manifest.Load(file)
		if err != nil {
			return fmt.Errorf("reading the controller's CRDs: %w", err)
		}
		for _, document := range documents {
			if document.GetKind() != "CustomResourceDefinition" {
				continue
			}
			crd := &apiextensionsv1.CustomResourceDefinition{}
			if err := document.Decode(crd); err != nil {
				return err
			}
			crd.ResourceVersion, crd.UID, crd.ManagedFields = "", "", nil // as kubectl get leaves them
			p.CRDs = append(p.CRDs, crd)
		}
	}
	if len(p.CRDs) == before {
		return fmt.Errorf("%s holds no CustomResourceDefinition; name the file or directory that holds the NodeClass's", path)
	}
	return nil
}

func manifestsAt(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil { // reading it as a file will tell what is wrong
		return []string{path}
	}
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

// CheckKind fails unless the cluster will serve that kind of NodeClass.
func (p *Provider) CheckKind(kind schema.GroupKind) error {
	crds, err := p.withOurCRDs()
	if err != nil || slices.ContainsFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind
	}) {
		return err
	}
	return fmt.Errorf("the NodeClass's kind, %s, has no CRD; add its file or directory to controller.crds", kind)
}

// withOurCRDs takes a nil provider too. Of two definitions with one name, the later stands.
func (p *Provider) withOurCRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := kwok.CRDs()
	if p != nil {
		for _, crd := range p.CRDs {
			crds = append(crds, crd.DeepCopy()) // installing writes to it, and other clusters have the same
		}
	}
	return crds, err
}
