// Package selection chooses the specs of a run, and splits them into shards.
package selection

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Filter selects the specs that meet all of its fields. The zero value selects every spec.
type Filter struct {
	Suites []string
	// Focus is a regular expression. It is matched against a spec's ID, key and name, each on its own.
	Focus string
	// Labels is a Ginkgo label filter.
	Labels string
}

// Apply returns the selected specs in their order. Selecting none is an error, which gives the valid choices.
func (f Filter) Apply(all []framework.Spec) ([]framework.Spec, error) {
	suites := lo.Uniq(lo.Map(all, func(s framework.Spec, _ int) string { return s.Suite() }))
	if unknown := lo.Without(f.Suites, suites...); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown suite %q; the suites are %s", unknown[0], strings.Join(suites, ", "))
	}
	focus, err := regexp.Compile(f.Focus)
	if err != nil {
		return nil, fmt.Errorf("the focus %q is not a regular expression: %w\n%s", f.Focus, err, choices(all))
	}
	labels, err := types.ParseLabelFilter(strings.TrimSpace(f.Labels))
	if err != nil {
		return nil, fmt.Errorf("the labels %q are not a filter such as 'smoke && !slow': %s\n%s", f.Labels, complaint(err), choices(all))
	}

	inSuites := lo.Filter(all, func(s framework.Spec, _ int) bool {
		return len(f.Suites) == 0 || slices.Contains(f.Suites, s.Suite())
	})
	selected := lo.Filter(inSuites, func(s framework.Spec, _ int) bool {
		return slices.ContainsFunc([]string{s.ID, s.Key(), s.Name}, focus.MatchString) && labels(s.AllLabels())
	})
	if len(selected) == 0 {
		return nil, fmt.Errorf("no spec matches %s\n%s", f, choices(inSuites))
	}
	return selected, nil
}

// String describes the filter to a user.
func (f Filter) String() string {
	var parts []string
	if len(f.Suites) > 0 {
		parts = append(parts, "suite "+strings.Join(f.Suites, ","))
	}
	if f.Focus != "" {
		parts = append(parts, "focus `"+f.Focus+"`")
	}
	if f.Labels != "" {
		parts = append(parts, "labels `"+f.Labels+"`")
	}
	return lo.CoalesceOrEmpty(strings.Join(parts, " and "), "every spec")
}

// Digest is the same for two selections if they hold the same specs, and so split into the same shards.
func Digest(specs []framework.Spec) string {
	hash := sha256.New()
	for _, spec := range longestFirst(specs) {
		fmt.Fprintln(hash, spec.Key(), spec.Takes)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

// complaint is the last line of Ginkgo's error; those before it repeat the filter in colour.
func complaint(err error) string {
	if syntax, ok := lo.ErrorsAs[types.GinkgoError](err); ok {
		return lo.LastOrEmpty(strings.Split(strings.TrimSpace(syntax.Message), "\n"))
	}
	return err.Error()
}

func choices(specs []framework.Spec) string {
	var ranges, labels []string
	for _, suite := range lo.PartitionBy(specs, framework.Spec.Suite) {
		ids := lo.Map(suite, func(s framework.Spec, _ int) string { return s.ID })
		ranges = append(ranges, strings.Join(lo.Uniq([]string{slices.Min(ids), slices.Max(ids)}), " to "))
	}
	for _, spec := range specs {
		labels = append(labels, lo.Without(spec.AllLabels(), spec.ID)...)
	}
	slices.Sort(labels)
	return fmt.Sprintf("  ids:    %s\n  labels: %s, and each id\n`sawhorse list` prints every spec.",
		strings.Join(ranges, ", "), strings.Join(slices.Compact(labels), ", "))
}
