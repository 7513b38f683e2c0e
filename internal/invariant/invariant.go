// Package invariant holds the rules that are judged on the history of every spec, whatever the spec itself asserts.
// The invariants say what must never happen, and the judges what must happen in the end. Neither needs an expected answer.
//
// A rule accuses Karpenter only of what is wrong in every view of the cluster that it may have had. It decides on
// a cache, some time before it writes, and the history's watches are not ordered against each other.
package invariant

import (
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// The names of the invariants.
const (
	NoLeakedInstance   = "no-leaked-instance"
	NodeAfterInstance  = "node-after-instance"
	OneLaunch          = "one-launch"
	WithinBudgets      = "within-budgets"
	RepairOnlyWhenDue  = "repair-only-when-due"
	ProtectionsHold    = "protections-hold"
	WithinLimits       = "within-limits"
	ForeignNodesIntact = "foreign-nodes-intact"
	NoCrash            = "no-crash"
)

// The names of the judges.
const (
	LaunchesAreUsed         = "launches-are-used"
	NothingWaitsInVain      = "nothing-waits-in-vain"
	DisruptionStrandsNobody = "disruption-strands-nobody"
	NothingIsStuck          = "nothing-is-stuck"
	BooksAgree              = "books-agree"
	RestIsQuiet             = "rest-is-quiet"
	RestartChangesNothing   = "restart-changes-nothing"
	DisturbancePasses       = "disturbance-passes"
)

// Invariant is a promise of Karpenter's: an invariant proper, or a judge.
type Invariant struct {
	// Name is how a spec that breaks it on purpose refers to it.
	Name        string
	Description string

	judge func(*record) Verdict
}

// All returns every invariant, and then every judge. A crash comes first, since it may explain why others broke.
func All() []Invariant { return append(invariants(), judges()...) }

func judges() []Invariant {
	return []Invariant{
		{LaunchesAreUsed, "A node is what its pool asks for, and gets the pods that it was launched for.", unlessShared(judgeUse)},
		{NothingWaitsInVain, "A pending pod gets a node if a pool could give it one, and else a reason.", unlessShared(judgeWaiting)},
		{DisruptionStrandsNobody, "Voluntary disruption leaves every pod a place, costs no more, and ends.", unlessShared(judgeDisruption)},
		{NothingIsStuck, "No node stays as it is with nothing that holds it.", unlessShared(judgeStuck)},
		{BooksAgree, "NodePools' status, the condition Drifted and the metrics agree with the objects.", unlessShared(judgeBooks)},
		{RestIsQuiet, "At rest no reconciliation keeps failing, and no write or event repeats. Judged in a search's cases.", judgeQuiet},
		{RestartChangesNothing, "A restart at rest changes no node and no gauge. Judged on request.", judgeRestarts},
		{DisturbancePasses, "A run with a passing fault ends no worse than one without. Judged on request.", judgeDisturbance},
	}
}

// unlessShared is for the judges that other people's objects could mislead. One NodeClaim of theirs that cannot launch
// stops all of Karpenter, and their DaemonSets take room on every node.
func unlessShared(judge func(*record) Verdict) func(*record) Verdict {
	return func(r *record) Verdict {
		if r.Shared {
			return Verdict{NotJudged: sharedCluster}
		}
		return judge(r)
	}
}

const sharedCluster = "the cluster is shared, and the history lacks other people's objects"

func invariants() []Invariant {
	return []Invariant{
		{NoCrash, "Karpenter never panics, or restarts unasked.", judgeCrashes},
		{NoLeakedInstance, "No instance outlives its NodeClaim.", judgeLeaks},
		{NodeAfterInstance, "A Node loses its finalizer only after its instance is gone.", judgeFinalizers},
		{OneLaunch, "One run of the controller launches a NodeClaim only once.", judgeLaunches},
		{WithinBudgets, "Voluntary disruption stays within the pool's budgets.", judgeBudgets},
		{RepairOnlyWhenDue, "No node is repaired before its toleration ends, or past the breaker.", judgeRepairs},
		{ProtectionsHold, "Until its deadline, a node's removal keeps to PDBs, do-not-disrupt, its pool's policy and the order of a drain.", judgeProtections},
		{WithinLimits, "No launch takes a pool beyond its limits.", judgeLimits},
		{ForeignNodesIntact, "Nodes that Karpenter does not own are left alone.", judgeForeignNodes},
	}
}

// Evidence is what invariants are judged on. The history has ended.
type Evidence struct {
	History  *history.History
	Timeouts provider.Timeouts
	// Instances are those that the cloud still had at the end, if HasInstances says that the provider could tell.
	Instances    []provider.Instance
	HasInstances bool
	// Log is what the controller wrote during the history, if HasLog says that it could be read.
	Log    []byte
	HasLog bool
	// PrivateLog says that the log also speaks of other people's objects, so that no verdict may quote it.
	PrivateLog bool

	// OnlyInvariants leaves out the judges, which rely on the history's marks to tell a user's doing from Karpenter's.
	OnlyInvariants bool
	// ExpectsQuiet asks for the judge of errors and writes at rest, which a spec or a user's scenario may cause on purpose.
	ExpectsQuiet bool
	// Shared says that the cluster has pods and pools that the history does not show.
	Shared bool
	// Karpenter is the controller's release. One that cannot be read counts as the newest.
	Karpenter string
	// Observations are in order of time.
	Observations []Observation
	// Offerings gives what the cloud sells to a pool, and may be nil. The Nodes that a pool has had stand in for them.
	Offerings func(pool string) []provider.Offering
	// Undisturbed is how the same run ended without its passing fault, and may be nil.
	Undisturbed *EndState
}

// Judge judges every invariant and judge, except those that need something that nobody asked for.
func Judge(evidence Evidence) []Verdict {
	r, all := newRecord(evidence), All()
	if evidence.OnlyInvariants {
		all = invariants()
	}
	return lo.FilterMap(all, func(i Invariant, _ int) (Verdict, bool) {
		verdict := i.judge(r)
		return verdict.concluded(i.Name), !verdict.unasked
	})
}
