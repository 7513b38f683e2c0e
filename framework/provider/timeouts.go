package provider

import (
	"cmp"
	"time"
)

// Timeouts are the time budgets, in cluster time, of all that depends on the cloud or the machine.
// Karpenter's own constants are not among them: specs state those. A zero field takes its default,
// which on an existing cluster is longer than given here, unless its NodeClass is a KWOKNodeClass.
type Timeouts struct {
	// Provision is from a pending pod to that pod being Ready on a new node. The default is 2 minutes.
	Provision time.Duration
	// Terminate is from the deletion of a node that nothing holds up to its being gone. The default is 90 seconds.
	Terminate time.Duration
	// React is how long a controller may take to act on a change or a timer. It is the margin on the late side
	// of a time bound. The default is 10 seconds.
	React time.Duration
	// CleanUp is the whole clean-up of a spec. The default is 5 minutes.
	CleanUp time.Duration
}

// WithDefaults fills the fields that are zero.
func (t Timeouts) WithDefaults() Timeouts {
	return t.Or(Timeouts{Provision: 2 * time.Minute, Terminate: 90 * time.Second, React: 10 * time.Second, CleanUp: 5 * time.Minute})
}

// Or fills the fields that are zero from other timeouts.
func (t Timeouts) Or(other Timeouts) Timeouts {
	return Timeouts{
		Provision: cmp.Or(t.Provision, other.Provision),
		Terminate: cmp.Or(t.Terminate, other.Terminate),
		React:     cmp.Or(t.React, other.React),
		CleanUp:   cmp.Or(t.CleanUp, other.CleanUp),
	}
}
