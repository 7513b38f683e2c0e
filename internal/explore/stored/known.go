package stored

import (
	"path"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

// Known is a bug that leaves a search green. A signature alone would hide other bugs, so a finding counts as this one
// only if its case has all that the bug needs, and no longer shows it without the first of those.
type Known struct {
	Name string
	// Signatures are those under which the bug shows, or their beginnings.
	Signatures []string
	cases.KnownBug
}

// misplaced are the signatures under which it shows that Karpenter counts on a place which the scheduler refuses for a reason.
func misplaced(reason string) []string {
	kinds := []string{"launches-are-used/refused", "launches-are-used/endless", "launches-are-used/daemon-refused", "nothing-waits-in-vain/nominated"}
	return lo.Map(kinds, func(kind string, _ int) string { return path.Join(kind, reason) })
}

// anyReason is for a check that the scheduler makes early, since a signature names the objection of the node that got furthest.
const anyReason = ""

func needing(problem string, needs ...string) cases.KnownBug {
	return cases.KnownBug{Problem: problem, Needs: needs}
}

var (
	unserved       = []string{"nothing-waits-in-vain/servable", "nothing-is-stuck/drifted"}
	unservedSpread = []string{"nothing-waits-in-vain/servable/topology-spread"}
	unseenPod      = []string{"disruption-strands-nobody/not-empty", "protections-hold/not-drained"}
)

const (
	otherPoolsDomain = "Pods that spread stay Pending for a domain that only a pool which they cannot use offers."
	unsoldDomain     = "A pod that spreads stays Pending for a value that only offerings which its pool rules out have."
	termsLost        = "A pod with a preference that cannot be met gets no node, unless the last term of its node affinity can be met."
	removedAsEmpty   = "A node whose new pod Karpenter has not yet heard of is removed as empty."
)

// others are the other bugs of docs/findings.md that a search can meet. Each has the name of what shows it.
var others = []Known{
	{"known-2915", []string{"within-limits/exceeded/nodes"}, needing("Pods that arrive together overshoot limits.nodes.", "limits.nodes")},
	{"known-sidecar-host-port", misplaced(anyReason), needing("A sidecar's host port is not counted.", "initContainers.ports")},
	{"known-daemon-terms-are-lost", misplaced("resources"), needing("With several pools, a DaemonSet loses terms of its node affinity.",
		"nodeSelectorTerms[1]", "DaemonSet.spec.template.spec.affinity", "NodePool*2")},
	{"known-spread-counts-other-pools", unservedSpread, needing(otherPoolsDomain, "nodeSelector", "NodePool*2")},
	{"known-spread-counts-other-pools", unservedSpread, needing(otherPoolsDomain, "affinity.nodeAffinity", "NodePool*2")},
	{"known-spread-ignores-policy", misplaced("topology-spread"), needing("The nodeAffinityPolicy Ignore is not followed.",
		"nodeAffinityPolicy", "nodeAffinityPolicy=Ignore")},
	{"known-range-ignores-not-in", []string{
		"launches-are-used/unfit/node-affinity", "launches-are-used/unlike-pool/requirements", "disruption-strands-nobody/restless/Drifted",
	},
		needing("A node gets a value of a custom label that NotIn rules out.", "operator=NotIn", "requirements.key=example.com/rank")},
	{"known-self-affinity-splits", []string{"launches-are-used/refused/pod-affinity"}, needing("Replicas that must share a domain get nodes in different ones.",
		"podAffinity.requiredDuringSchedulingIgnoredDuringExecution")},
	{"devices-23", misplaced("devices"), needing("A pod that shares a claim with the pods of a full node gets a node that it cannot use.",
		"resourceClaims", "resourceClaimName")},
	{"devices-31", misplaced("devices"), needing("A request for several devices is given several shares of one.", "capacity.requests", "count=2")},
	{"devices-24", misplaced("devices"), needing("Of two shares that one claim has of a device, only the last is counted.", "capacity.requests")},
	{"devices-26", []string{"no-crash/panic/pkg/scheduling"}, needing("Karpenter panics when it simulates moving two pods that share a claim.",
		"resourceClaims", "resourceClaimName")},
	{"found-daemon-overhead", misplaced("resources"), needing("Until Karpenter has seen a DaemonSet's pod, it leaves no room for what admission adds to it.",
		"LimitRange", "DaemonSet")},
	{"found-spread-over-unsold-values", unservedSpread, needing(unsoldDomain, "topologyKey=node.kubernetes.io/instance-type")},
	{"found-spread-over-unsold-values", unservedSpread, needing(unsoldDomain, "topologyKey=sawhorse.test/zone-id")},
	{"found-contradictory-selector", append(misplaced("node-affinity"), "launches-are-used/unfit/node-affinity"),
		needing("A pod that asks for two values of one custom label gets a node without that label.", "affinity.nodeAffinity", "matchExpressions.key=example.com/rank")},
	{"found-absent-label-exists", []string{"books-agree/drift/missed/requirements"},
		needing("A node without a label does not drift when its pool asks for that label and rules out one of its values.", "operator=NotIn", "requirements.key=example.com/rank")},
	{"found-preference-costs-terms", unserved, needing(termsLost, "whenUnsatisfiable=ScheduleAnyway", "nodeSelectorTerms[1]")},
	{"found-preference-costs-terms", unserved, needing(termsLost, "effect=PreferNoSchedule", "nodeSelectorTerms[1]")},
	// A run would not survive this one, so it is in examples/findings.
	{"less-than-zero", []string{"no-crash/panic/pkg/scheduling.(*Requirement).Any"}, needing("A requirement that a custom label be less than 0 makes Karpenter panic.",
		"operator=Lt")},
	{"apiserver-10", unseenPod, needing(removedAsEmpty, "type=StaleWatch")},
	{"apiserver-10", unseenPod, needing(removedAsEmpty, "type=BrokenWatch")},
	{"apiserver-11", []string{"nothing-is-stuck/unsynced"}, needing("A late reply to the creation of a NodeClaim leaves the state unsynced for good.", "type=SlowReply")},
}

// KnownBugs are those that are stored, and those that have specs.
func KnownBugs() []Known {
	return slices.Concat(others, lo.FilterMap(All(), func(f Finding, _ int) (Known, bool) {
		bug := lo.FromPtr(f.KnownBug)
		return Known{f.spec().ID, append([]string{f.Signature}, bug.AlsoShowsAs...), bug}, f.KnownBug != nil && !f.Control
	}))
}
