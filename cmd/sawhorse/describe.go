package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
)

// providerFlags describe a provider, and win over its file. The first four are also those of Karpenter's own suites.
type providerFlags struct {
	nodeClass, nodePool, karpenterRelease string
	repair, reboot                        conditionFlags
}

type conditionFlags struct {
	condition  providerfile.Condition
	toleration time.Duration
}

func (f *providerFlags) flagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Var((*pathFlag)(&f.nodeClass), "default-nodeclass", "copy the NodeClass in this `file` for each spec")
	flags.Var((*pathFlag)(&f.nodePool), "default-nodepool", "give every NodePool the labels, taints and requirements of the one in this `file`")
	flags.TextVar(&f.repair.condition, "repair-condition", providerfile.Condition{}, "a `type=status[/reason]` for which the provider has a node replaced")
	flags.TextVar(&f.reboot.condition, "reboot-condition", providerfile.Condition{}, "a `type=status[/reason]` for which the provider has a node rebooted")
	flags.DurationVar(&f.repair.toleration, "repair-toleration", 0, "the `time` for which it tolerates the repair condition")
	flags.DurationVar(&f.reboot.toleration, "reboot-toleration", 0, "the `time` for which it tolerates the reboot condition")
	flags.StringVar(&f.karpenterRelease, "karpenter-release", "", "the `release` of Karpenter in the provider's controller, if that is detected wrongly")
	return flags
}

// describe reads the manifests, and touches no cluster.
func (f *providerFlags) describe(file providerfile.File) (providerfile.Resolved, error) {
	if _, err := version.ParseGeneric(f.karpenterRelease); f.karpenterRelease != "" && err != nil {
		return providerfile.Resolved{}, fmt.Errorf("--karpenter-release must be a release such as v1.8.0, not %q", f.karpenterRelease)
	}
	file.Controller.KarpenterRelease = cmp.Or(f.karpenterRelease, file.Controller.KarpenterRelease)
	file.NodeClass = cmp.Or(providerfile.Source{Path: f.nodeClass}, file.NodeClass)
	file.NodePool = cmp.Or(providerfile.Source{Path: f.nodePool}, file.NodePool)
	file.RepairCondition, file.RebootCondition = cmp.Or(f.repair.condition, file.RepairCondition), cmp.Or(f.reboot.condition, file.RebootCondition)

	for _, reboot := range []bool{false, true} {
		role, toleration, named := lo.Ternary(reboot, "reboot", "repair"), lo.Ternary(reboot, f.reboot, f.repair).toleration, file.Named(reboot)
		switch {
		case toleration == 0 && file.Untimed(reboot) && slices.ContainsFunc(file.Repairs, func(r providerfile.Repair) bool { return r.Reboot == reboot }):
			return providerfile.Resolved{}, fmt.Errorf("the %[1]s condition %[2]s matches none of the provider file's repairs; add its policy, or give --%[1]s-toleration", role, named)
		case toleration == 0:
			continue
		case toleration < 0:
			return providerfile.Resolved{}, fmt.Errorf("--%s-toleration must be a time such as 10m, not %s", role, toleration)
		case named.Type == "":
			return providerfile.Resolved{}, fmt.Errorf("--%[1]s-toleration is that of --%[1]s-condition; give that too", role)
		case file.Untimed(reboot):
			file.Repairs = append(file.Repairs, providerfile.Repair{Condition: named, Reboot: reboot})
		}
		i := slices.IndexFunc(file.Repairs, func(r providerfile.Repair) bool { return r.Reboot == reboot && r.Covers(named) })
		file.Repairs[i].Toleration = &metav1.Duration{Duration: toleration}
	}
	return file.Resolve()
}
