package providerfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Overrides are the flags that describe a provider. They win over its file.
type Overrides struct {
	NodeClass, NodePool, KarpenterRelease string
	RepairCondition, RebootCondition      Condition
	RepairToleration, RebootToleration    time.Duration
}

// Resolve applies them to a file, and reads its manifests.
func (o Overrides) Resolve(file File) (Resolved, error) {
	if _, err := version.ParseGeneric(o.KarpenterRelease); o.KarpenterRelease != "" && err != nil {
		return Resolved{}, fmt.Errorf("--karpenter-release must be a release such as v1.8.0, not %q", o.KarpenterRelease)
	}
	file.Controller.KarpenterRelease = cmp.Or(o.KarpenterRelease, file.Controller.KarpenterRelease)
	file.NodeClass, file.NodePool = cmp.Or(Source{Path: o.NodeClass}, file.NodeClass), cmp.Or(Source{Path: o.NodePool}, file.NodePool)
	file.RepairCondition, file.RebootCondition = cmp.Or(o.RepairCondition, file.RepairCondition), cmp.Or(o.RebootCondition, file.RebootCondition)
	if err := errors.Join(file.tolerate("repair", o.RepairToleration), file.tolerate("reboot", o.RebootToleration), file.CheckNamed()); err != nil {
		return Resolved{}, err
	}
	return file.Resolve()
}

// CheckNamed refuses a named condition that no policy covers, if specs would provoke another in its place.
func (f *File) CheckNamed() error {
	for _, action := range []string{"repair", "reboot"} {
		reboot := action == "reboot"
		if f.Untimed(reboot) && slices.ContainsFunc(f.Repairs, func(r Repair) bool { return r.Reboot == reboot }) {
			return fmt.Errorf("the %[1]s condition %[2]s matches none of the provider's repair policies; "+
				"add its policy to the provider file, or give --%[1]s-toleration", action, f.Named(reboot))
		}
	}
	return nil
}

// tolerate sets the toleration of the condition that is named for an action, repair or reboot.
func (f *File) tolerate(action string, toleration time.Duration) error {
	reboot := action == "reboot"
	named := f.Named(reboot)
	switch {
	case toleration == 0:
		return nil
	case toleration < 0:
		return fmt.Errorf("--%s-toleration must be a time such as 10m, not %s", action, toleration)
	case named.Type == "":
		return fmt.Errorf("--%[1]s-toleration is that of --%[1]s-condition; give that too", action)
	case f.Untimed(reboot):
		f.Repairs = append(f.Repairs, Repair{Condition: named, Reboot: reboot})
	}
	i := slices.IndexFunc(f.Repairs, func(r Repair) bool { return r.Reboot == reboot && r.Covers(named) })
	f.Repairs[i].Toleration = &metav1.Duration{Duration: toleration}
	return nil
}

// MissingTolerations explains each capability that the provider lacks only because a named condition has no toleration.
func (f File) MissingTolerations() map[provider.Capability]string {
	why := map[provider.Capability]string{}
	for capability, action := range map[provider.Capability]string{provider.RepairsOwnCondition: "repair", provider.Reboots: "reboot"} {
		if named := f.Named(action == "reboot"); f.Untimed(action == "reboot") {
			why[capability] = fmt.Sprintf("the toleration of %s is not known; give --%s-toleration, or its policy under repairs in the provider file", named, action)
			why[provider.Repairs(named.Type, named.Status)] = why[capability]
		}
	}
	return why
}
