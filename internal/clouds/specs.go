package clouds

import (
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Timeouts are those that specs start from on the cloud. They are generous estimates, and were measured on none.
func (c Cloud) Timeouts() provider.Timeouts {
	switch {
	case c == KWOK:
		return provider.Timeouts{}.WithDefaults()
	case c.IsEC2():
		return provider.Timeouts{Provision: 5 * time.Minute, Terminate: 8 * time.Minute, React: 20 * time.Second, CleanUp: 15 * time.Minute}
	case c == Azure:
		return provider.Timeouts{Provision: 8 * time.Minute, Terminate: 8 * time.Minute, React: 20 * time.Second, CleanUp: 20 * time.Minute}
	default:
		return provider.Timeouts{Provision: 10 * time.Minute, Terminate: 10 * time.Minute, React: 30 * time.Second, CleanUp: 25 * time.Minute}
	}
}

// CPULabel is the label that holds an instance type's number of CPUs, or nothing if that is not known.
func (c Cloud) CPULabel() string {
	return map[Cloud]string{
		AWS: AWSGroup + "/instance-cpu", AutoMode: AutoModeGroup + "/instance-cpu", Azure: AzureGroup + "/sku-cpu", KWOK: KWOKGroup + "/instance-cpu",
	}[c]
}
