// Package traps finds settings of a NodePool that Karpenter admits, and then takes in a way that nobody meant.
package traps

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// Trap is a field that does not do what it seems to.
type Trap struct {
	// Path has keys and, for lists, indexes in decimal.
	Path    []string
	Problem string
}

// In returns the traps of a pool from a date on. has tells whether any of its instance types has a resource.
func In(pool *karpv1.NodePool, from time.Time, has func(corev1.ResourceName) bool) (traps []Trap) {
	add := func(field, format string, values ...any) {
		traps = append(traps, Trap{strings.Fields(field), fmt.Sprintf(format, values...)})
	}
	var windows []window
	for i, budget := range pool.Spec.Disruption.Budgets {
		path := fmt.Sprint("spec disruption budgets ", i)
		if budget.Reasons != nil && len(budget.Reasons) == 0 {
			add(path+" reasons", "an empty list makes the budget apply to nothing; leave the field out for it to apply to every reason")
		}
		if nodes, err := strconv.ParseFloat(budget.Nodes, 64); err == nil && nodes > math.MaxInt32 {
			add(path+" nodes", "Karpenter cuts %s to 32 bits, which may allow no disruption at all; write 100%%", budget.Nodes)
		}
		schedule, err := rules.ScheduleOf(budget)
		if errors.Is(err, rules.ErrNeverFires) {
			add(path+" schedule", "%q never fires, which Karpenter takes to mean that the budget applies all the time; give a date that exists", *budget.Schedule)
		} else if err != nil {
			add(path+" schedule", "%q cannot be parsed (%v), so Karpenter stops all voluntary disruption in the pool, repair included, "+
				"whatever the budget's reasons; days run from 0 (sun) to 6 (sat), so a weekend is sat,sun", *budget.Schedule, err)
		}
		windows = append(windows, window{budget, schedule})
	}
	if pool.Spec.Disruption.Budgets != nil { // or the default of 10% applies
		for _, gap := range gaps(windows, reasonsOf(pool), from) {
			add("spec disruption budgets", "%s, when any number of nodes may go at once; listing budgets displaces the default of 10%%, "+
				"so add one without a schedule or reasons", gap)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		if name != "nodes" && !has(name) {
			add("spec limits "+string(name), "no instance type of the pool has the resource %q, so this limits nothing; "+
				"the usual ones are cpu, memory, nodes and nvidia.com/gpu", name)
		}
	}
	return traps
}

// reasonsOf are those for which Karpenter may disrupt a pool's healthy nodes.
func reasonsOf(pool *karpv1.NodePool) []karpv1.DisruptionReason {
	reasons, disruption := []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted}, pool.Spec.Disruption
	if disruption.ConsolidateAfter.Duration == nil || pool.Spec.Replicas != nil {
		return reasons
	}
	reasons = append(reasons, karpv1.DisruptionReasonEmpty)
	if disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty {
		reasons = append(reasons, karpv1.DisruptionReasonUnderutilized)
	}
	return reasons
}
