package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/cloudprovider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

// checkEnvironment refuses what Karpenter would silently take the wrong way.
func checkEnvironment() error {
	wantsHelp := slices.ContainsFunc(os.Args[1:], func(arg string) bool { return arg == "-h" || arg == "--help" })
	if os.Getenv("KUBECONFIG") == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" && !wantsHelp {
		return errors.New("set KUBECONFIG or run in a pod: this controller never uses ~/.kube/config")
	}
	return checkGates(os.Getenv("FEATURE_GATES"))
}

// checkGates takes the names from the Karpenter that is compiled in, which may be a contributor's own.
func checkGates(gates string) error {
	var known []string
	for field := range reflect.TypeFor[options.FeatureGates]().Fields() {
		if field.IsExported() {
			known = append(known, field.Name)
		}
	}
	for gate := range strings.SplitSeq(gates, ",") {
		name, _, _ := strings.Cut(gate, "=")
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("there is no feature gate %q; this Karpenter has %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func repairPolicies() ([]karpenter.RepairPolicy, error) {
	var policies []provider.RepairPolicy
	if err := yaml.UnmarshalStrict([]byte(os.Getenv(names.RepairPoliciesEnv)), &policies); err != nil {
		return nil, fmt.Errorf("%s is not a JSON list of repair policies: %w", names.RepairPoliciesEnv, err)
	}
	if len(policies) == 0 {
		policies = kwok.RepairPolicies(false)
	}
	return cloudprovider.RepairPolicies(policies)
}
