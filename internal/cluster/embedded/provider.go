package embedded

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

// Provider says how to run another provider's controller. Its fake of its cloud creates the Nodes, so of our fake
// cloud only the kubelets run.
type Provider struct {
	// CRDs are its own, beside Karpenter's.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	Args []string
	Env  map[string]string
}

// ourFlags are the controller's flags that the cluster sets, whether as flags or as variables.
var ourFlags = []string{"feature-gates", "kubeconfig", "metrics-port", "health-probe-port", "disable-leader-election"}

// Check refuses settings that would undo the cluster's own.
func (p *Provider) Check() error {
	for _, flag := range ourFlags {
		variable := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		if _, inEnv := p.Env[variable]; inEnv || p.hasFlag(flag) {
			remedy := "leave it out"
			if flag == "feature-gates" {
				remedy = "give the gates to sawhorse, as --feature-gates"
			}
			return fmt.Errorf("the controller's --%s (%s) is set by Sawhorse; %s", flag, variable, remedy)
		}
	}
	return nil
}

func (p *Provider) hasFlag(name string) bool {
	return slices.ContainsFunc(p.Args, func(arg string) bool {
		given, _, _ := strings.Cut(arg, "=")
		return given == "-"+name || given == "--"+name
	})
}

// configure adds the provider's settings to a controller that is yet to get a spec's, which must win over them.
func (p *Provider) configure(controller *proc.Spec, settings provider.Settings) {
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		controller.Env = append(controller.Env, name+"="+p.Env[name])
	}
	controller.Args = append(controller.Args, p.Args...)
	for _, name := range slices.Sorted(maps.Keys(settings.Flags)) {
		if p.hasFlag(name) { // a spec's settings come as variables, which lose to a flag
			controller.Args = append(controller.Args, "--"+name+"="+settings.Flags[name])
		}
	}
}
