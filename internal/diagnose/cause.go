package diagnose

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
)

// Kind is a kind of cause, in the words that a report uses for it.
type Kind string

// The kinds of cause.
const (
	KarpenterDown       Kind = "Karpenter is down"
	Breaker             Kind = "breaker"
	Budget              Kind = "budget"
	PDB                 Kind = "PDB"
	DoNotDisrupt        Kind = "do-not-disrupt"
	DoNotRepair         Kind = "do-not-repair"
	Limit               Kind = "limit"
	VolumeZone          Kind = "volume's zone"
	Volume              Kind = "volume"
	FailingReplacements Kind = "failing replacements"
	NoRepair            Kind = "no repair"
	Capacity            Kind = "capacity"
	Refused             Kind = "refused"
	Unschedulable       Kind = "unschedulable"
	UnhealthyNode       Kind = "unhealthy node"
	BarePod             Kind = "bare pod"
	AllNodesDown        Kind = "every node is down"
	CloudErrors         Kind = "cloud errors"
	Spread              Kind = "topology spread"
	NoRoom              Kind = "no room for a DaemonSet"
	NewNode             Kind = "new node"
	PodStart            Kind = "pod start"
	PodStop             Kind = "pod stop"
	Other               Kind = "other"
)

// Cause is why something makes no progress. The zero value is no cause.
type Cause struct {
	Kind Kind
	// Text is for people. No program reads it.
	Text string
}

var down = Cause{KarpenterDown, "Karpenter is not running"}

// Because makes a cause whose text is one line.
func Because(kind Kind, format string, values ...any) Cause {
	return Cause{kind, strings.Join(strings.Fields(fmt.Sprintf(format, values...)), " ")}
}

// Found reports whether there is a cause.
func (c Cause) Found() bool { return c.Kind != "" }

// when keeps a cause only if it holds.
func (c Cause) when(holds bool) Cause {
	if !holds {
		return Cause{}
	}
	return c
}

// within puts a cause's text, if there is one, in the place of the format's last verb.
func (c Cause) within(format string, values ...any) Cause {
	return Because(c.Kind, format, append(values, c.Text)...).when(c.Found())
}

// all joins the causes that were found. The first decides the kind, so the deepest goes first.
func all(causes ...Cause) Cause {
	causes = lo.Compact(causes)
	return Cause{lo.FirstOrEmpty(causes).Kind, strings.Join(lo.Map(causes, func(c Cause, _ int) string { return c.Text }), "; ")}
}
