package devices

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// request asks for devices. Its methods return a changed copy.
type request struct {
	// A sub-request has all the fields that the specs set in either kind of request.
	resourcev1.DeviceSubRequest
	alternatives []request
}

var (
	one = count(1)
	all = request{DeviceSubRequest: resourcev1.DeviceSubRequest{AllocationMode: resourcev1.DeviceAllocationModeAll}}
)

func count(devices int64) request {
	return request{DeviceSubRequest: resourcev1.DeviceSubRequest{AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: devices}}
}

func firstOf(alternatives ...request) request { return request{alternatives: alternatives} }

func selector(expression string) resourcev1.DeviceSelector {
	return resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}
}

func (r request) selecting(expression string) request {
	r.Selectors = append(slices.Clone(r.Selectors), selector(expression))
	return r
}

// where selects by a test that begins with the name of one of the driver's attributes.
func (r request) where(test string) request {
	return r.selecting(fmt.Sprintf("device.attributes[%q].%s", driver, test))
}

func (r request) of(model string) request { return r.where(fmt.Sprintf("model == %q", model)) }

func (r request) using(capacity resourcev1.QualifiedName, amount int64) request {
	r.Capacity = &resourcev1.CapacityRequirements{
		Requests: lo.Assign(lo.FromPtr(r.Capacity).Requests, map[resourcev1.QualifiedName]resource.Quantity{capacity: *quantity(amount)}),
	}
	return r
}

func memory(amount int64) request { return one.using("memory", amount) }

// claim is a ResourceClaim. Its requests are named r0, r1 and so on, and so are the alternatives of each.
type claim struct {
	requests    []request
	constraints []resourcev1.DeviceConstraint
	// sharedAs makes it one object for all pods that give that name.
	sharedAs string
}

func (c claim) spec(class string) resourcev1.ResourceClaimSpec {
	named := func(r request, i int) resourcev1.DeviceSubRequest {
		r.Name, r.DeviceClassName = fmt.Sprint("r", i), cmp.Or(r.DeviceClassName, class)
		return r.DeviceSubRequest
	}
	requests := lo.Map(c.requests, func(r request, i int) resourcev1.DeviceRequest {
		sub := named(r, i)
		if len(r.alternatives) > 0 {
			return resourcev1.DeviceRequest{Name: sub.Name, FirstAvailable: lo.Map(r.alternatives, named)}
		}
		return resourcev1.DeviceRequest{Name: sub.Name, Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode, Count: sub.Count, Capacity: sub.Capacity,
		}}
	})
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests, Constraints: c.constraints}}
}

// pod is a pod with claims. Its methods return a changed copy, and those about a claim change the last.
type pod struct {
	claims   []claim
	milliCPU int
	zone     zone
}

// wants is a small pod with one claim.
func wants(requests ...request) pod { return pod{}.and(requests...) }

func (p pod) and(requests ...request) pod {
	p.claims = append(slices.Clone(p.claims), claim{requests: requests})
	return p
}

func (p pod) edit(change func(*claim)) pod {
	p.claims = slices.Clone(p.claims)
	change(&p.claims[len(p.claims)-1])
	return p
}

func (p pod) constrained(constraint resourcev1.DeviceConstraint) pod {
	return p.edit(func(c *claim) { c.constraints = append(slices.Clone(c.constraints), constraint) })
}

// matching makes the devices of those requests, or of all, agree in an attribute.
func (p pod) matching(attribute resourcev1.FullyQualifiedName, requests ...string) pod {
	return p.constrained(resourcev1.DeviceConstraint{MatchAttribute: &attribute, Requests: requests})
}

func (p pod) shared() pod { return p.edit(func(c *claim) { c.sharedAs = "x" }) }

// big makes the pod fit only a large node, and no two on one.
func (p pod) big() pod {
	p.milliCPU = 9000
	return p
}

func (p pod) in(z zone) pod {
	p.zone = z
	return p
}

func (p pod) times(n int) []pod { return slices.Repeat([]pod{p}, n) }

func pods(list ...pod) []pod { return list }
