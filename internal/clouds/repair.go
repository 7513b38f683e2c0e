package clouds

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// RepairOptions are the controller's settings that change a provider's repair policies.
type RepairOptions struct {
	// Legacy is the flag --legacy-node-repair.
	Legacy bool
	// Reboot is AWS's feature gate RebootForRepair.
	Reboot bool
}

// RepairPolicies returns the policies that a real cloud's provider gives Karpenter, or nil if they are not known.
// They act only while the feature gate NodeRepair is on.
func (c Cloud) RepairPolicies(opts RepairOptions) []provider.RepairPolicy {
	switch {
	case c.IsEC2():
		return awsRepairPolicies(opts)
	case c == Azure:
		return azureRepairPolicies()
	default:
		return nil
	}
}

const anyReason = ".*"

func awsRepairPolicies(opts RepairOptions) []provider.RepairPolicy {
	policy := func(condition corev1.NodeConditionType, status corev1.ConditionStatus) provider.RepairPolicy {
		p := provider.RepairPolicy{Condition: condition, Status: status, ReasonRegex: anyReason, Toleration: 30 * time.Minute}
		if !opts.Legacy {
			p.DrainBound = new(10 * time.Minute)
		}
		return p
	}
	policies := []provider.RepairPolicy{policy(corev1.NodeReady, corev1.ConditionFalse), policy(corev1.NodeReady, corev1.ConditionUnknown)}

	fallback := policy("AcceleratedHardwareReady", corev1.ConditionFalse)
	fallback.ReasonRegex = ""
	if opts.Legacy {
		fallback.Toleration = 10 * time.Minute
	} else {
		// The node's monitoring agent puts the GPU's error code in the reason.
		fatal := fallback
		fatal.Toleration, fatal.DrainBound = 10*time.Minute, new(5*time.Minute)
		fatal.Reason, fatal.ReasonRegex = "NvidiaXID79Error", ".*XID(64|74|79|119|120).*"
		transient := fatal
		transient.Reason, transient.ReasonRegex = "NvidiaXID48Error", ".*XID(46|48|54|62|63|95|109|110|136|140|143|155|156|158).*"
		transient.Reboot = opts.Reboot
		policies = append(policies, fatal, transient)
	}
	policies = append(policies, fallback)

	for _, condition := range []corev1.NodeConditionType{"StorageReady", "NetworkingReady", "KernelReady", "ContainerRuntimeReady"} {
		policies = append(policies, policy(condition, corev1.ConditionFalse))
	}
	return policies
}

// PreemptionScheduled is the condition by which an agent on an Azure node passes on a spot notice.
const PreemptionScheduled corev1.NodeConditionType = "PreemptionScheduled"

// azureRepairPolicies allow no time to drain, since the repair of Karpenter v1.14 is forceful.
func azureRepairPolicies() []provider.RepairPolicy {
	forceful := new(time.Duration)
	return []provider.RepairPolicy{
		{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, Toleration: 10 * time.Minute, DrainBound: forceful},
		{Condition: corev1.NodeReady, Status: corev1.ConditionUnknown, ReasonRegex: anyReason, Toleration: 10 * time.Minute, DrainBound: forceful},
		{Condition: "kubernetes.azure.com/NodeHealthy", Status: corev1.ConditionFalse, ReasonRegex: anyReason, DrainBound: forceful},
		{Condition: PreemptionScheduled, Status: corev1.ConditionTrue, ReasonRegex: anyReason, DrainBound: forceful},
	}
}
