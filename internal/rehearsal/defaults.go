package rehearsal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/installation"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

const (
	legacyRepairFlag = "legacy-node-repair"
	queueFlag        = "interruption-queue"
	overheadFlag     = "vm-memory-overhead-percent"
	reservedENIsFlag = "reserved-enis"
)

var (
	// DecisiveFlags are the flags of Karpenter's that change what it does to a fleet, with their defaults.
	DecisiveFlags = map[string]string{
		"preference-policy": "Respect", "min-values-policy": "Strict", "batch-idle-duration": "1s", "batch-max-duration": "10s", legacyRepairFlag: "false",
	}
	// ProviderFlags are the same for the real providers.
	ProviderFlags = map[string]string{queueFlag: "", overheadFlag: fmt.Sprint(clouds.DefaultVMMemoryOverhead), reservedENIsFlag: "0"}
	// Clouds are the values that Options.Cloud can have.
	Clouds = []clouds.Cloud{clouds.AWS, clouds.AutoMode, clouds.Azure, clouds.KWOK}
)

// providerSettings are those that the real provider has, and the fake cloud plays.
type providerSettings struct {
	queue  string
	sizing clouds.Sizing
	reboot bool
}

func (s *providerSettings) set(flag, value string) error {
	switch flag {
	case queueFlag:
		s.queue = value
	case overheadFlag:
		share, err := strconv.ParseFloat(value, 64)
		if err != nil || !(share >= 0 && share < 1) {
			return fmt.Errorf("--%s must be a share below 1, such as 0.075, not %q", flag, value)
		}
		s.sizing.VMMemoryOverhead = share
	case reservedENIsFlag:
		count, err := strconv.ParseUint(value, 10, 8)
		if err != nil {
			return fmt.Errorf("--%s must be a small whole number, not %q", flag, value)
		}
		s.sizing.ReservedENIs = int64(count)
	}
	return nil
}

// checkSettings takes those that the user gives as flags. If they ask for help, it prints that and returns flag.ErrHelp.
func (p *Plan) checkSettings(help io.Writer) (err error) {
	if p.Cloud != "" && !slices.Contains(Clouds, p.Cloud) {
		return fmt.Errorf("--cloud must be one of %v, not %q", Clouds, p.Cloud)
	}
	p.provider.sizing.VMMemoryOverhead = clouds.DefaultVMMemoryOverhead
	var args []string
	for name, value := range p.Flags {
		if !lo.HasKey(ProviderFlags, name) {
			args = append(args, "--"+name+"="+value)
		} else if err := p.provider.set(name, value); err != nil {
			return err
		}
	}
	p.launcher, err = launch.New(launch.Options{Karpenter: p.Karpenter, FeatureGates: p.FeatureGates, ControllerArgs: append(args, p.ControllerArgs...)}, help)
	if err != nil {
		return err
	}
	if lo.HasKey(p.launcher.Settings.Flags, "instance-types-file-path") {
		return errors.New("give the instance types with --instance-types, before the --")
	}
	if p.Provider == "" {
		return nil
	}
	file, err := providerfile.Load(p.Provider)
	if err != nil {
		return err
	}
	if p.Settings.Repairs = file.Policies(); len(p.Settings.Repairs) == 0 {
		return fmt.Errorf("%s lists no repairs, which is all that a rehearsal takes from it; add some, or leave it out", p.Provider)
	}
	return nil
}

// readInstallation finds Karpenter's own settings in the first batch, and takes Helm's values, which are no objects, out of all.
func (p *Plan) readInstallation(batches [][]manifest.Document) {
	p.installation = installation.Read(batches[0], &p.Notes)
	later := installation.Read(slices.Concat(batches[1:]...), &report.Notes{})
	for _, name := range later.Changes(p.installation) {
		p.Notes.Warnings.Add("The edit of Karpenter's own %s (%s) is not applied; to rehearse with it, give it with -f or as a flag", name, strings.Join(later.Places, ", "))
	}
	for i := range batches {
		batches[i] = slices.DeleteFunc(slices.Clone(batches[i]), installation.IsHelmValues)
	}
}

// completeSettings lays the user's flags over the settings in their files, and those over the defaults of their cloud.
func (p *Plan) completeSettings() {
	repair := options.NodeRepairFeatureGate
	settings := provider.Settings{
		// The gate is always stated, since the fake cloud would otherwise turn it on.
		FeatureGates: map[string]bool{repair.Name: repair.Default || p.cloud() == clouds.AutoMode},
		Flags:        map[string]string{}, Repairs: p.Settings.Repairs,
	}
	p.takeGates(settings.FeatureGates)
	p.takeFlags(settings.Flags)
	p.Settings = p.launcher.Complete(settings)

	repairs := p.Settings.FeatureGates[repair.Name]
	if repairs && p.cloud() == clouds.Azure && !lo.HasKey(p.Settings.Flags, legacyRepairFlag) {
		p.Settings.Flags[legacyRepairFlag] = "true" // Azure's provider is built on a Karpenter that has no other.
	}
	if p.Provider != "" {
		if !repairs {
			p.Notes.Warnings.Add("The repair policies of %s do nothing without --feature-gates NodeRepair=true", p.Provider)
		}
		return
	}
	policies := p.cloud().RepairPolicies(clouds.RepairOptions{Legacy: p.Settings.Flags[legacyRepairFlag] == "true", Reboot: p.provider.reboot})
	p.Settings.Repairs = lo.CoalesceSliceOrEmpty(policies, kwok.RepairPolicies(false))
	if other, found := lo.Find(p.fleet.Pools, func(pool *fleet.Pool) bool { return p.cloudOf(pool) == "" || p.cloudOf(pool) != p.cloud() }); found && repairs {
		p.Notes.Warnings.Add("NodePool %s is repaired by %s, which are not its own provider's; --provider takes yours", other.Name, p.repairsFrom())
	}
}

func (p *Plan) takeGates(gates map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(p.installation.Gates)) {
		stated := p.installation.Gates[name]
		on, err := strconv.ParseBool(stated.Value)
		_, unknown := launch.ParseGates(name+"=true", p.Karpenter)
		switch {
		case lo.HasKey(p.launcher.Settings.FeatureGates, name):
		case err != nil:
			p.warnOfUnusable(name, stated, errors.New("it is neither true nor false"))
		case name == "RebootForRepair":
			p.provider.reboot = on
		case unknown == nil:
			gates[name] = on
		case on:
			p.Notes.Ignored.Add("The feature gate %s (%s), which the rehearsal's Karpenter does not have", name, stated.Place)
		}
	}
}

func (p *Plan) takeFlags(flags map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(p.installation.Flags)) {
		var err error
		switch stated := p.installation.Flags[name]; {
		case lo.HasKey(p.Flags, name) || lo.HasKey(p.launcher.Settings.Flags, name) || stated.Value == "":
		case lo.HasKey(ProviderFlags, name):
			err = p.provider.set(name, stated.Value)
		default:
			if _, err = launch.ControllerFlags([]string{"--" + name + "=" + stated.Value}, io.Discard); err == nil {
				flags[name] = stated.Value
			} else {
				err = errors.New("Karpenter refuses it") //nolint:staticcheck // a proper noun
			}
		}
		if err != nil {
			p.warnOfUnusable(name, p.installation.Flags[name], err)
		}
	}
}

func (p *Plan) warnOfUnusable(name string, stated installation.Setting, why error) {
	p.Notes.Warnings.Add("Karpenter's %s is %q in %s, and the default is used instead: %v", name, stated.Value, stated.Place, why)
}

// warnOfAssumptions names those that matter only because of the scenario's faults.
func (p *Plan) warnOfAssumptions() {
	unheard := p.provider.queue == "" && lo.SomeBy(p.fleet.Pools, func(pool *fleet.Pool) bool {
		admitted := scheduling.NewNodeSelectorRequirementsWithMinValues(lo.Filter(pool.Spec.Template.Spec.Requirements, isCapacityType)...)
		return p.cloudOf(pool) == clouds.AWS && admitted.Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeSpot)
	})
	for _, f := range p.faults {
		if strings.Contains(fmt.Sprint(f.Object["spec"]), "zone") {
			p.instanceTypes.WarnOfAssumedZones()
		}
		if kind, _, _ := unstructured.NestedString(f.Object, "spec", "type"); unheard && kind == string(fault.Interrupted) {
			p.Notes.Warnings.Add("Karpenter has no interruption queue, so it drains no spot instance before AWS takes it, and the pods die with it; " +
				"set one up or, if you have one, give --interruption-queue NAME")
		}
	}
}

// isCapacityType passes over a requirement without values, on which Karpenter's code may panic.
func isCapacityType(r karpv1.NodeSelectorRequirementWithMinValues, _ int) bool {
	return r.Key == karpv1.CapacityTypeLabelKey && len(r.Values) > 0
}

// warnOfOtherRelease tells the user whose files name another minor release of Karpenter than the one that runs.
func (p *Plan) warnOfOtherRelease(running string) {
	theirs := p.installation.Release
	if theirs != "" && p.Karpenter == "" && !strings.Contains(running, semver.MajorMinor("v"+theirs)+".") {
		p.Notes.Warnings.Add("The files run Karpenter %s, which may act otherwise than %s does here", theirs, running)
	}
}

// cloud is that of the first pool, since one Karpenter has one set of repair policies.
func (p *Plan) cloud() clouds.Cloud { return p.cloudOf(p.fleet.Pools[0]) }

func (p *Plan) cloudOf(pool *fleet.Pool) clouds.Cloud {
	return cmp.Or(p.Cloud, clouds.Of(pool.Class.GroupKind()))
}
