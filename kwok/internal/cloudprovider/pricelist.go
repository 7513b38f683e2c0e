package cloudprovider

import (
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

// ample is the size of a price list's reservation, which no rehearsal fills.
const ample = 10_000

// Listed returns the instance types that a price list has for each pool, with what this cloud has in addition.
func Listed(list pricelist.List) map[string][]*karpenter.InstanceType {
	pools := list.InstanceTypes()
	for _, types := range pools {
		for _, t := range types {
			extend(t)
			for _, offering := range t.Offerings {
				if offering.CapacityType() == karpv1.CapacityTypeReserved {
					offering.ReservationCapacity = ample
					require(offering.Requirements, names.ReservationLabel, "stand-in")
					require(t.Requirements, names.ReservationLabel, "stand-in")
				}
			}
		}
	}
	return pools
}
