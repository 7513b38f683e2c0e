package clouds

import (
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRepairPoliciesAreThoseOfTheNodeClassesCloud(t *testing.T) {
	const none = -1
	for _, c := range []struct {
		group, condition, reason string
		opts                     RepairOptions
		toleration               time.Duration
		reboot                   bool
	}{
		{group: AWSGroup, condition: "Ready=Unknown", toleration: 30 * time.Minute},
		{group: AWSGroup, condition: "DiskPressure=True", toleration: none},
		{group: AWSGroup, condition: "AcceleratedHardwareReady=False", reason: "XID119", opts: RepairOptions{Reboot: true}, toleration: 10 * time.Minute},
		{group: AWSGroup, condition: "AcceleratedHardwareReady=False", reason: "XID63", opts: RepairOptions{Reboot: true}, toleration: 10 * time.Minute, reboot: true},
		{group: AWSGroup, condition: "AcceleratedHardwareReady=False", reason: "XID63", toleration: 10 * time.Minute},
		{group: AWSGroup, condition: "AcceleratedHardwareReady=False", reason: "Other", toleration: 30 * time.Minute},
		{group: AWSGroup, condition: "AcceleratedHardwareReady=False", reason: "Other", opts: RepairOptions{Legacy: true}, toleration: 10 * time.Minute},
		{group: AutoModeGroup, condition: "KernelReady=False", toleration: 30 * time.Minute},
		{group: AzureGroup, condition: "Ready=Unknown", toleration: 10 * time.Minute},
		{group: AzureGroup, condition: "PreemptionScheduled=True"},
		{group: GCPGroup, condition: "Ready=False", toleration: none},
	} {
		g := NewWithT(t)
		toleration, reboot, fallbacks := time.Duration(none), false, 0
		policies := Of(schema.GroupKind{Group: c.group}).RepairPolicies(c.opts)
		for _, p := range policies {
			g.Expect(p.Reason).To(MatchRegexp(p.ReasonRegex))
			if p.ReasonRegex == "" {
				fallbacks++
			}
			if toleration == none && string(p.Condition)+"="+string(p.Status) == c.condition && regexp.MustCompile(p.ReasonRegex).MatchString(c.reason) {
				toleration, reboot = p.Toleration, p.Reboot
			}
		}
		g.Expect(toleration).To(Equal(c.toleration), "%+v", c)
		g.Expect(reboot).To(Equal(c.reboot), "%+v", c)
		g.Expect(fallbacks).To(Equal(min(len(policies), 1)), "Karpenter wants exactly one fallback")
	}
}
