package play

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

func TestACaseEndsEarlyOnlyIfItLaunchesFarMoreThanItCanUse(t *testing.T) {
	named := func(name string, i int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: fmt.Sprint(name, i), UID: types.UID(fmt.Sprint(name, i))}
	}
	for name, c := range map[string]struct {
		pods, daemons, removed, kept int
		replicas                     int64
		want                         bool
	}{
		"a node for each pod":            {pods: 40, kept: 40},
		"a static pool":                  {replicas: 40, kept: 40},
		"a fleet that is replaced twice": {pods: 20, removed: 40, kept: 20},
		"one node after another":         {pods: 20, removed: 40, kept: 1, want: true},
		"nodes that pile up":             {pods: 2, daemons: 40, kept: 40, want: true},
	} {
		h := history.New(nil)
		lo.Must0(h.Add(time.Now(), &karpv1.NodePool{ObjectMeta: named("pool", 0), Spec: karpv1.NodePoolSpec{Replicas: &c.replicas}}, false))
		for i := range c.pods + c.daemons {
			pod := &corev1.Pod{ObjectMeta: named("pod", i)}
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: lo.Ternary(i < c.pods, "ReplicaSet", "DaemonSet")}}
			lo.Must0(h.Add(time.Now(), pod, false))
		}
		for i := range c.removed + c.kept {
			claim := &karpv1.NodeClaim{ObjectMeta: named("claim", i)}
			lo.Must0(h.Add(time.Now(), claim, false))
			if i < c.removed {
				lo.Must0(h.Add(time.Now(), claim, true))
			}
		}
		if got := churning(h); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
