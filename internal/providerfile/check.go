package providerfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// declarable are the capabilities that follow from no other field.
var declarable = []provider.Capability{provider.Spot, provider.Arm64, provider.CollectsOrphans, provider.KnowsVolumeLimits}

// checker gathers the mistakes of a file.
type checker struct {
	document manifest.Document
	mistakes []error
}

// refuse notes a mistake, if there is one, at a path with dots.
func (c *checker) refuse(wrong bool, path, format string, values ...any) {
	if wrong {
		c.mistakes = append(c.mistakes, c.document.Errorf(strings.Split(path, "."), format, values...))
	}
}

func (f File) check(document manifest.Document) error {
	c := &checker{document: document}
	for i, repair := range f.Repairs {
		repair.check(c, "repairs."+strconv.Itoa(i))
	}
	for i, capability := range f.Capabilities {
		c.refuse(!slices.Contains(declarable, capability), "capabilities."+strconv.Itoa(i),
			"cannot be %q; the choices are %v, and the others follow from other fields", capability, declarable)
	}
	t := f.Timeouts
	c.refuse(min(t.Provision.Duration, t.Terminate.Duration, t.React.Duration, t.CleanUp.Duration) < 0, "timeouts", "a time budget cannot be negative")
	c.refuse(len(lo.Uniq(lo.Compact(f.Zones))) != len(f.Zones), "zones", "name each zone once")
	sizes := lo.Compact([]string{f.Sizes.Small, f.Sizes.Medium, f.Sizes.Large})
	c.refuse(len(lo.Uniq(sizes)) != len(sizes), "sizes", "each must be another instance type, of 2, 4 and 16 CPUs")

	d := f.Details
	c.refuse((d.Label.Key == "") != (d.Label.Value == ""), "details.label", "give both its key and its value")
	c.refuse(d.ZoneAlias != "" && len(d.ZoneAliases) != len(f.Zones), "details.zoneAliases", "give one for each of the %d zones", len(f.Zones))
	c.refuse(d.CSIDriver != "" && d.VolumeLimit < 1, "details.volumeLimit", "say how many volumes of %s a node can attach", d.CSIDriver)
	f.Controller.check(c)
	return errors.Join(c.mistakes...)
}

func (r Repair) check(c *checker, at string) {
	_, err := regexp.Compile(r.ReasonRegex)
	c.refuse(err != nil, at+".reasonRegex", "%v", err)
	c.refuse(r.Condition.Type == "", at, "give its condition, such as Ready=False")
	c.refuse(r.Toleration == nil, at, "give its toleration, such as 30m")
	c.refuse(min(lo.FromPtr(r.Toleration).Duration, lo.FromPtr(r.DrainBound).Duration) < 0, at, "its times cannot be negative")
	c.refuse(err == nil && r.Condition.Reason != "" && !r.Covers(r.Condition), at+".condition", "the reason %s does not match reasonRegex", r.Condition.Reason)
}

func (k Controller) check(c *checker) {
	_, err := version.ParseGeneric(k.KarpenterRelease)
	c.refuse(k.KarpenterRelease != "" && err != nil, "controller.karpenterRelease", "cannot be %q; give a release, such as v1.8.0", k.KarpenterRelease)
	c.refuse((k.Namespace == "") != (k.Deployment == ""), "controller", "give both its namespace and its deployment")
	c.refuse(k.Package == "" && (k.Dir != "" || k.Module != "" || len(k.CRDs)+len(k.Args)+len(k.Env) > 0), "controller",
		"dir, module, crds, args and env are for a controller that Sawhorse builds; give its package too")
	c.refuse(k.Dir != "" && k.Module != "", "controller.module", "give either dir or module")
	c.refuse(k.Module != "" && !strings.Contains(k.Module, "@"), "controller.module", "give its version too, as in %s@v1.8.0", k.Module)
}
