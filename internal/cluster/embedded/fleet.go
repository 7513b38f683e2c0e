package embedded

import (
	"fmt"
	"runtime"
	"time"
)

const (
	// smallFleet is the most nodes for which a cluster needs no tuning.
	smallFleet = 100
	// kubeletHeartbeat is Kubernetes' default, and so is the number of them that a Node may miss.
	kubeletHeartbeat = 10 * time.Second
	graceHeartbeats  = 5
)

// heartbeat keeps a large fleet to the rate of heartbeats that a small one has. Or their number would grow with the
// square of the fleet, since a run on ten times the nodes also lasts ten times as long.
func (o Options) heartbeat() time.Duration {
	return kubeletHeartbeat * time.Duration(max(o.Fleet, smallFleet)) / smallFleet
}

// fleetEnv gives the controller of a large fleet every core, since it is seldom idle and all else waits for it.
func (o Options) fleetEnv() []string {
	if o.Fleet <= smallFleet {
		return nil
	}
	return []string{fmt.Sprint("GOMAXPROCS=", runtime.GOMAXPROCS(0))}
}
