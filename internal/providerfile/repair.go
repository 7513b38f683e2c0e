package providerfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// Repair is one of the provider's repair policies.
type Repair struct {
	// Condition's reason is the one that specs give it.
	Condition   Condition        `json:"condition"`
	ReasonRegex string           `json:"reasonRegex,omitempty"`
	Toleration  *metav1.Duration `json:"toleration"`
	DrainBound  *metav1.Duration `json:"drainBound,omitempty"`
	Reboot      bool             `json:"reboot,omitempty"`
	Priority    int              `json:"priority,omitempty"`
}

// RepairOf is the inverse of File.Policies, for one policy.
func RepairOf(p provider.RepairPolicy) Repair {
	r := Repair{Condition{p.Condition, p.Status, p.Reason}, p.ReasonRegex, &metav1.Duration{Duration: p.Toleration}, nil, p.Reboot, p.Priority}
	if p.DrainBound != nil {
		r.DrainBound = &metav1.Duration{Duration: *p.DrainBound}
	}
	return r
}

// Condition is a condition of a Node, written type=status[/reason].
type Condition struct {
	Type   corev1.NodeConditionType
	Status corev1.ConditionStatus
	Reason string
}

var conditionSyntax = regexp.MustCompile(`^([\w./-]+)=(True|False|Unknown)(?:/(.*))?$`)

// wellKnown are the conditions of the kubelet, of the node problem detector and of EKS's node monitoring agent.
var wellKnown = []string{
	"Ready", "DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable", "KernelDeadlock", "ReadonlyFilesystem",
	"AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady",
}

func (c *Condition) UnmarshalText(text []byte) error {
	parts := conditionSyntax.FindStringSubmatch(string(text))
	if parts == nil {
		return errors.New("a condition is type=status[/reason], with the status True, False or Unknown, such as StorageReady=False/IOError")
	}
	if i := slices.IndexFunc(wellKnown, func(known string) bool { return strings.EqualFold(known, parts[1]) }); i >= 0 && wellKnown[i] != parts[1] {
		return fmt.Errorf("no Node has the condition %s, since case matters; write %s", parts[1], wellKnown[i])
	}
	*c = Condition{corev1.NodeConditionType(parts[1]), corev1.ConditionStatus(parts[2]), parts[3]}
	return nil
}

func (c Condition) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

func (c Condition) String() string {
	if c.Type == "" {
		return ""
	}
	return strings.Join(lo.Compact([]string{fmt.Sprintf("%s=%s", c.Type, c.Status), c.Reason}), "/")
}

// Covers reports whether the policy applies to a condition.
func (r Repair) Covers(c Condition) bool {
	policy := provider.RepairPolicy{Condition: r.Condition.Type, Status: r.Condition.Status, ReasonRegex: r.ReasonRegex}
	return rules.Applies(policy, corev1.NodeCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
}

// Policies returns the repair policies as Karpenter takes them. Of those without a reasonRegex, the first that
// replaces is the fallback, and the others match every reason.
//
// Specs provoke the first that suits them. So those of RepairCondition and RebootCondition come first, and those
// for which no matching reason is known come last.
func (f File) Policies() []provider.RepairPolicy {
	var chosen, others, unprovokable []provider.RepairPolicy
	fallback := slices.IndexFunc(f.Repairs, func(r Repair) bool { return r.ReasonRegex == "" && !r.Reboot })
	for i, r := range f.Repairs {
		policy := provider.RepairPolicy{
			Condition: r.Condition.Type, Status: r.Condition.Status, Reason: r.Condition.Reason, ReasonRegex: r.ReasonRegex,
			Toleration: lo.FromPtr(r.Toleration).Duration, Reboot: r.Reboot, Priority: r.Priority,
		}
		if r.ReasonRegex == "" && i != fallback {
			policy.ReasonRegex = ".*"
		}
		if r.DrainBound != nil {
			policy.DrainBound = new(r.DrainBound.Duration)
		}
		switch named := f.Named(r.Reboot); {
		case r.Covers(named):
			policy.Reason = lo.CoalesceOrEmpty(named.Reason, policy.Reason)
			chosen = append(chosen, policy)
		case r.Covers(r.Condition):
			others = append(others, policy)
		default:
			unprovokable = append(unprovokable, policy)
		}
	}
	return slices.Concat(chosen, others, unprovokable)
}

// Named is the RebootCondition, or the RepairCondition.
func (f File) Named(reboot bool) Condition {
	if reboot {
		return f.RebootCondition
	}
	return f.RepairCondition
}

// Untimed reports whether that condition is named, and no policy gives its toleration.
func (f File) Untimed(reboot bool) bool {
	named := f.Named(reboot)
	return named.Type != "" && !slices.ContainsFunc(f.Repairs, func(r Repair) bool { return r.Reboot == reboot && r.Covers(named) })
}
