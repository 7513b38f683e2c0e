package timing_test

import (
	"fmt"

	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// An empty node may go once the disruption loop has come round and has validated its decision.
func Example() {
	fmt.Println("no sooner than", timing.Validation, "and no later than", timing.Validation+timing.DisruptionLoop)
	// Output: no sooner than 15s and no later than 25s
}
