package steps

import (
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Pauses returns the time from each call to the next.
func Pauses(calls []provider.Call) []time.Duration {
	return lo.Map(lo.Drop(calls, 1), func(call provider.Call, i int) time.Duration { return call.At.Sub(calls[i].At) })
}
