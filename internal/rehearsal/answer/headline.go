package answer

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// finding is something that a user must act on. Only what is always set.
type finding struct{ what, why, remedy string }

func (f finding) String() string { return strings.Join(lo.Compact([]string{f.what, f.why}), ": ") }

// sentence leaves out the reason, which may be long, if there is a remedy.
func (f finding) sentence() string {
	if f.remedy == "" {
		return lo.Ellipsis(strings.Join(strings.Fields(f.String()), " "), 300) + "."
	}
	return f.what + "; " + f.remedy + "."
}

func findingOf(cause diagnose.Cause, format string, values ...any) finding {
	return finding{fmt.Sprintf(format, values...), cause.Text, remedies[cause.Kind]}
}

var remedies = map[diagnose.Kind]string{
	diagnose.KarpenterDown:       "Karpenter was not running, so run it where it survives and restarts",
	diagnose.AllNodesDown:        "every node was down at once, which neither Kubernetes nor Karpenter can mend",
	diagnose.Breaker:             "Karpenter repairs nothing while over a fifth of a pool is unhealthy, so plan to replace such nodes by hand",
	diagnose.Budget:              "widen the NodePool's disruption budget, unless the wait is meant",
	diagnose.PDB:                 "let the PodDisruptionBudget allow an eviction, or bound the drain sooner with the NodePool's terminationGracePeriod",
	diagnose.DoNotDisrupt:        "take off do-not-disrupt, or bound the drain sooner with the NodePool's terminationGracePeriod",
	diagnose.DoNotRepair:         "take do-not-repair off the node, or replace it by hand",
	diagnose.Limit:               "raise the NodePool's limits",
	diagnose.VolumeZone:          "its volume ties it to a zone in which it gets no node, so keep a replica in another",
	diagnose.Volume:              "a volume does not leave its old node in time, so keep another replica",
	diagnose.FailingReplacements: "new nodes do not come up, so keep room to spare on those that run",
	diagnose.CloudErrors:         "calls to the cloud fail, so keep room to spare on the nodes that run",
	diagnose.NoRepair:            "nothing repairs its node, so keep replicas elsewhere, or rehearse with NodeRepair on and a policy for that condition",
	diagnose.UnhealthyNode:       "its node is unhealthy and not yet due for repair, so keep replicas on other nodes",
	diagnose.Capacity:            "the cloud is sold out, so let the NodePool use more instance types, zones or capacity types",
	diagnose.Unschedulable:       "no node that a NodePool can launch suits its pods, so change their requests or the NodePool",
	diagnose.Spread:              "its topology spread cannot be met, so loosen that or change the zones of the NodePools and their subnets",
	diagnose.NoRoom:              "the nodes have no room for it and Karpenter launches none for a DaemonSet, so give it a higher priority or replace the nodes",
	diagnose.BarePod:             "give it a controller",
	diagnose.NewNode:             "it waits for a new node, so keep more replicas, or room to spare",
	diagnose.PodStart:            "its pods take that long to start, so keep more replicas under a PodDisruptionBudget",
	diagnose.PodStop:             "its old pod takes that long to stop, so shorten that or keep more replicas",
}

// finding tells of an outage by its cause.
func (o outage) finding(format string, values ...any) finding {
	return finding{fmt.Sprintf(format, values...), o.Why(), remedies[o.wait]}
}

// headline gives the first failure or, without one, the worst of what did not fail the rehearsal.
func headline(failures []finding, stuck []report.Stuck, outages []outage) string {
	if len(failures) > 1 {
		return fmt.Sprintf("%s That is the first of %d failures.", failures[0].sentence(), len(failures))
	} else if len(failures) == 1 {
		return failures[0].sentence()
	}
	const passed = "No check failed, but "
	worst, longest := lo.MaxBy(outages, worse), lo.MaxBy(stuck, func(a, b report.Stuck) bool {
		return a.AtEnd && !b.AtEnd || a.AtEnd == b.AtEnd && a.Seconds > b.Seconds
	})
	switch cause := (diagnose.Cause{Kind: diagnose.Kind(longest.Cause), Text: longest.Reason}); {
	case len(outages) > 0 && (worst.Lowest.Ready == 0 || !longest.AtEnd):
		return passed + worst.finding("%s fell to %s and was short of pods for %s", worst.Workload, worst.Lowest, report.Span(worst.Seconds)).sentence()
	case longest.AtEnd:
		return passed + findingOf(cause, "%s was stuck from %s to the end", longest.Subject, report.Span(longest.At)).sentence()
	case len(stuck) > 0:
		return passed + findingOf(cause, "%s was stuck for %s", longest.Subject, report.Span(longest.Seconds)).sentence()
	}
	return "Every workload kept all its pods, and nothing was stuck."
}
