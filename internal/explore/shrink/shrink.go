// Package shrink makes a case smaller for as long as it still shows its finding.
package shrink

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

// Shows runs a case, and reports whether it shows the finding. An error ends the shrinking.
type Shows func(cases.Case) (bool, error)

// Shrink returns the smallest case that it found to show the finding, even with an error. What makes a case hard to
// read goes first: objects and steps, then fields, then replicas. Fewer fields may leave more objects spare.
func Shrink(c cases.Case, shows Shows) (cases.Case, error) {
	s := &shrinker{best: c, shows: shows}
	for _, pass := range []func() error{s.dropWholes, s.createAtOnce, s.dropFields, s.lowerReplicas, s.dropWholes} {
		if err := pass(); err != nil {
			return s.best, err
		}
	}
	return s.best, nil
}

type shrinker struct {
	best  cases.Case
	shows Shows
	// failed are the candidates that did not show it.
	failed []cases.Case
}

func (s *shrinker) try(candidate cases.Case) (bool, error) {
	same := func(other cases.Case) bool { return reflect.DeepEqual(candidate.Files(), other.Files()) }
	if same(s.best) || slices.ContainsFunc(s.failed, same) {
		return same(s.best), nil
	}
	shown, err := s.shows(candidate)
	if shown {
		s.best = candidate
	} else {
		s.failed = append(s.failed, candidate)
	}
	return shown, err
}

// remove takes out as many parts as it can. It tries them by halves, so that a few runs are enough if few are needed.
func (s *shrinker) remove(parts []string, without func(gone []string) cases.Case) error {
	var gone []string
	var try func(group []string) error
	try = func(group []string) error {
		shown, err := s.try(without(slices.Concat(gone, group)))
		if shown {
			gone = append(gone, group...)
		}
		if shown || err != nil || len(group) <= 1 {
			return err
		}
		if err := try(group[:len(group)/2]); err != nil {
			return err
		}
		return try(group[len(group)/2:])
	}
	return try(parts)
}

const restartAtRest, timeZone = "restart at rest", "time zone"

// dropWholes drops settings, steps and objects.
func (s *shrinker) dropWholes() error {
	base := s.best
	parts := slices.Concat([]string{restartAtRest, timeZone}, slices.Sorted(maps.Keys(base.FeatureGates)), slices.Sorted(maps.Keys(base.Flags)))
	for i := range slices.Backward(base.Steps) {
		parts = append(parts, fmt.Sprint("step ", i))
	}
	for _, o := range slices.Backward(base.Objects) {
		if !cases.Supports(o) {
			parts = append(parts, cases.ID(o))
		}
	}
	return s.remove(parts, func(gone []string) cases.Case {
		c := base.Clone()
		c.RestartAtRest = c.RestartAtRest && !slices.Contains(gone, restartAtRest)
		c.TimeZone = lo.Ternary(slices.Contains(gone, timeZone), "", c.TimeZone)
		c.FeatureGates, c.Flags = lo.OmitByKeys(c.FeatureGates, gone), lo.OmitByKeys(c.Flags, gone)
		c.Steps = lo.Reject(c.Steps, func(_ cases.Step, i int) bool { return slices.Contains(gone, fmt.Sprint("step ", i)) })
		for i, step := range base.Steps {
			if base.Creates(i) && slices.Contains(gone, fmt.Sprint("step ", i)) {
				c.Drop(step.Apply)
			}
		}
		for _, o := range base.Objects {
			if slices.Contains(gone, cases.ID(o)) {
				c.Drop(o)
			}
		}
		return c.WithoutUnused()
	})
}

// createAtOnce turns the steps that create an object into objects. A Fault's place is in time.
func (s *shrinker) createAtOnce() error {
	for i, step := range slices.Backward(s.best.Steps) {
		if !s.best.Creates(i) || step.Apply.GetKind() == "Fault" {
			continue
		}
		candidate := s.best.Clone()
		candidate.Objects, candidate.Steps = append(candidate.Objects, step.Apply.DeepCopy()), slices.Delete(candidate.Steps, i, i+1)
		if _, err := s.try(candidate); err != nil {
			return err
		}
	}
	return nil
}

// optional matches the paths of the fields that a valid object can do without. Runs are too dear to try the others.
var optional = regexp.MustCompile(`\.(` + strings.Join([]string{
	`(annotations|nodeSelector|requests|limits)\..+`,
	`(requirements|taints|startupTaints|budgets|tolerations|topologySpreadConstraints|initContainers|containers|ports)\[\]`,
	`(nodeSelectorTerms|matchExpressions|\w+IgnoredDuringExecution|allowedTopologies|volumes|volumeClaimTemplates|schedulingGates)\[\]`,
	`minValues|reasons|consolidationPolicy|expireAfter|terminationGracePeriod|nodeRegistrationDelay|spec\.weight`,
	`minDomains|nodeAffinityPolicy|nodeTaintsPolicy|matchLabelKeys|mismatchLabelKeys|namespaces|namespaceSelector`,
	`hostIP|protocol|hostNetwork|priorityClassName|runtimeClassName|terminationGracePeriodSeconds|initContainers\[\]\.restartPolicy`,
	`unhealthyPodEvictionPolicy|strategy|resourceClaims|percent|remembered|offerings|target`,
}, "|") + `)$|^NodePool\.spec\.template\.metadata\.labels\..+`)

func (s *shrinker) dropFields() error {
	base := s.best
	var parts []string
	for _, f := range base.Fields() {
		first := strings.HasSuffix(f.Place, ".containers[0]") || strings.HasSuffix(f.Path, ".requests.storage")
		if optional.MatchString(f.Path) && !first && !strings.Contains(f.Path, ".devices.") {
			parts = append(parts, f.Place)
		}
	}
	return s.remove(parts, func(gone []string) cases.Case {
		return base.Filter(func(f cases.Field) bool { return slices.Contains(gone, f.Place) }).WithoutUnused()
	})
}

func (s *shrinker) lowerReplicas() error {
	for i, o := range s.best.Applied() {
		replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
		for fewer := int64(1); fewer < replicas; fewer += (fewer + 1) / 2 {
			candidate := s.best.Clone()
			lo.Must0(unstructured.SetNestedField(candidate.Applied()[i].Object, fewer, "spec", "replicas")) // the field is there
			if shown, err := s.try(candidate); err != nil {
				return err
			} else if shown {
				break
			}
		}
	}
	return nil
}
