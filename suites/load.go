package suites

import (
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
)

// Load reads a provider file and its manifests, as sawhorse run --provider does. The caller can then add to the Provider
// what no file can hold, such as Instances and Injectors, and choose specs in the Options.
func Load(path string) (provider.Provider, Options, error) {
	file, err := providerfile.Load(path)
	if err != nil {
		return provider.Provider{}, Options{}, err
	}
	described, err := providerfile.Overrides{}.Resolve(file)
	if err != nil {
		return provider.Provider{}, Options{}, err
	}
	controller := described.Controller
	return described.Provider(), Options{
		Kubeconfig: described.Kubeconfig, Context: described.Context,
		Deployment:       strings.Trim(controller.Namespace+"/"+controller.Deployment, "/"),
		KarpenterRelease: controller.KarpenterRelease, FeatureGates: controller.FeatureGates, Flags: controller.Flags,
		why: described.MissingTolerations(),
	}, nil
}
