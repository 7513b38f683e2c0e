package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Replay returns a function that shows a history's cluster as it was at a time. The times must not go back.
func Replay(h *history.History) func(time.Time) *Snapshot {
	nodes, claims, pools := replay(h.Nodes()), replay(h.NodeClaims()), replay(h.NodePools())
	pods, pdbs, faults := replay(h.Pods()), replay(h.PDBs()), replay(h.Faults())
	ahead, said := h.Events().Telling(), Events{}
	return func(now time.Time) *Snapshot {
		for ; len(ahead) > 0 && !ahead[0].At.After(now); ahead = ahead[1:] {
			event := *ahead[0].Object
			event.LastTimestamp.Time = ahead[0].At // which the newer API of events leaves empty
			said.Add(&event)
		}
		settings, running := h.ControllerAt(now)
		return &Snapshot{
			Now: now, Settings: settings, Down: !running, Events: said,
			Nodes: nodes(now), NodeClaims: claims(now), NodePools: pools(now), Pods: pods(now), PDBs: pdbs(now), Faults: faults(now),
		}
	}
}

func replay[T client.Object](ahead history.Changes[T]) func(time.Time) []T {
	current := map[types.UID]T{}
	return func(now time.Time) []T {
		for ; len(ahead) > 0 && !ahead[0].At.After(now); ahead = ahead[1:] {
			if current[ahead[0].Object.GetUID()] = ahead[0].Object; ahead[0].Gone {
				delete(current, ahead[0].Object.GetUID())
			}
		}
		// In a fixed order, so that the same pod is named as the cause each time.
		return slices.SortedFunc(maps.Values(current), func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	}
}
