// Package timing states the timings that Karpenter promises, for specs to bound what they wait for.
// They are written out, not imported, so that a change in Karpenter cannot move an expectation.
package timing

import "time"

const (
	// BatchIdle closes a batch of pending pods.
	BatchIdle = time.Second
	// BatchMax closes it at the latest.
	BatchMax = 10 * time.Second
	// PodRecheck is how often a pending pod is examined again.
	PodRecheck = 10 * time.Second
	// Nomination is how long a node that was picked for a pod is safe from disruption.
	Nomination = 20 * time.Second

	// LaunchTimeout ends a NodeClaim that does not launch.
	LaunchTimeout = 5 * time.Minute
	// RegistrationTimeout ends one whose Node does not join.
	RegistrationTimeout = 15 * time.Minute
	// GarbageCollection is the period at which NodeClaims without an instance are removed.
	GarbageCollection = 2 * time.Minute

	// DisruptionLoop is the pause of the disruption loop when it finds nothing to do.
	DisruptionLoop = 10 * time.Second
	// Validation is the wait between deciding on a consolidation and starting it.
	Validation = 15 * time.Second
	// ReplacementTimeout is how long a disruption waits for its replacement to initialize.
	ReplacementTimeout = 10 * time.Minute
	// ReplacementPoll is how often it looks.
	ReplacementPoll = time.Second
	// LegacyRepairRetry is the pause of legacy repair when the breaker has blocked it.
	LegacyRepairRetry = 5 * time.Minute

	// MinimumDrain is the shortest drain.
	MinimumDrain = 5 * time.Second
	// DrainPoll is how often a drain looks at its pods.
	DrainPoll = time.Second
	// EvictionRetry is the longest pause between attempts on a pod that may not be evicted.
	EvictionRetry = 10 * time.Second

	// EventRepeat is how long Karpenter keeps quiet after an event, about the same object and reason.
	EventRepeat = 2 * time.Minute
)

// SeveralPasses is long enough to show that Karpenter launches nothing for a pod: it examines it three times.
const SeveralPasses = 2*PodRecheck + BatchMax

// SeveralLoops is long enough to show that the disruption loop leaves a node alone:
// a nomination lapses, and a decision could be made and validated twice.
const SeveralLoops = Nomination + 2*(DisruptionLoop+Validation)
