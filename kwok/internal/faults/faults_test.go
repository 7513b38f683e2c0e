package faults

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

func apiWith(spec fault.Spec) client.Client {
	scheme := runtime.NewScheme()
	lo.Must0(fault.AddToScheme(scheme))
	f := &fault.Fault{ObjectMeta: metav1.ObjectMeta{Name: "f", Finalizers: []string{finalizer}, CreationTimestamp: metav1.Now()}, Spec: spec}
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(f).WithStatusSubresource(f).Build()
}

func stored(api client.Client) *fault.Fault {
	return lo.Must(loop.Find[fault.Fault](context.Background(), api, "f"))
}

// Every draw has a Store of its own, as if it came from another process, or from one that has restarted.
func TestCountIsExactAcrossProcesses(t *testing.T) {
	g := NewWithT(t)
	calls, boots := apiWith(fault.Spec{Type: fault.APIError, Count: 7}), apiWith(fault.Spec{Type: fault.NeverReady, Count: 7})
	struck := lop.Times(40, func(int) bool {
		return lo.Must(NewStore(calls, calls).HitCall(t.Context(), fault.Get, Subject{}, fault.APIError, nil)) != nil
	})
	g.Expect(lo.Count(struck, true)).To(Equal(7))

	claim := func(i int) bool {
		return len(lo.Must(NewStore(boots, boots).Claim(t.Context(), Subject{Name: fmt.Sprint(i)}, fault.NeverReady, nil))) > 0
	}
	held := lop.Times(40, claim)
	g.Expect(lo.Count(held, true)).To(Equal(7))
	g.Expect(lop.Times(40, claim)).To(Equal(held), "asking again changes no answer")
	g.Expect(stored(boots).Status.Hits).To(HaveLen(7))
}

func TestPercentFollowsTheSeed(t *testing.T) {
	g := NewWithT(t)
	outcomes := func(seed int64) []bool {
		api := apiWith(fault.Spec{Type: fault.APIError, Percent: 60, Seed: seed})
		hits := lo.Times(200, func(int) bool {
			return lo.Must(NewStore(api, api).HitCall(t.Context(), fault.Get, Subject{}, fault.APIError, nil)) != nil
		})
		g.Expect(stored(api).Status.HitCount).To(BeEquivalentTo(lo.Count(hits, true)))
		g.Expect(stored(api).Status.Hits).To(HaveLen(maxCallHits))
		return hits
	}
	first := outcomes(1)
	g.Expect(lo.Count(first, true)).To(BeNumerically("~", 120, 20))
	g.Expect(outcomes(1)).To(Equal(first))
	g.Expect(outcomes(2)).NotTo(Equal(first))
}

// fleet is an Actor with nodes whose names are its prefix and their rank by age.
type fleet struct {
	prefix string
	size   int
	held   map[string]bool
}

func (a *fleet) Candidates(context.Context, *fault.Fault) ([]Subject, error) {
	return lo.Times(a.size, func(i int) Subject { return Subject{Name: fmt.Sprint(a.prefix, i), Created: time.Unix(int64(i), 0)} }), nil
}

func (a *fleet) Apply(_ context.Context, _ *fault.Fault, victim string) error {
	a.held = lo.Assign(a.held, map[string]bool{victim: true})
	return nil
}

func (a *fleet) Undo(_ context.Context, _ *fault.Fault, victim string) error {
	delete(a.held, victim)
	return nil
}

// settle syncs with a new Controller each time, so nothing can rest on its memory.
func settle(api client.Client, actor Actor) {
	for range 3 {
		if f := stored(api); f != nil {
			lo.Must((&Controller{Client: api, Kubelets: actor}).Sync(context.Background(), f))
		}
	}
}

func TestPlacementIsRepeatableAndUndone(t *testing.T) {
	g := NewWithT(t)
	ranks := func(prefix string, seed int64) []string {
		api, nodes := apiWith(fault.Spec{Type: fault.NotReady, Count: 3, Percent: 50, Seed: seed}), &fleet{prefix: prefix, size: 30}
		settle(api, nodes)
		nodes.size++
		settle(api, nodes)
		hits := lo.Map(stored(api).Status.Hits, func(hit fault.Hit, _ int) string { return hit.Node })
		g.Expect(lo.Keys(nodes.held)).To(And(HaveLen(3), ConsistOf(hits)))

		g.Expect(api.Delete(t.Context(), stored(api))).To(Succeed())
		settle(api, nodes)
		g.Expect(stored(api)).To(BeNil())
		g.Expect(nodes.held).To(BeEmpty())
		return lo.Map(hits, func(name string, _ int) string { return name[len(prefix):] })
	}
	g.Expect(ranks("a", 1)).To(And(Equal(ranks("other", 1)), Not(Equal(ranks("a", 2)))))
}

func TestFaultOfTheProviderWaitsForItsAcknowledger(t *testing.T) {
	for _, providerRuns := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			api := apiWith(fault.Spec{Type: fault.APIError})
			controller := &Controller{Client: api, Cloud: &fleet{}}
			g.Expect(controller.Sync(t.Context(), stored(api))).To(Equal(providerTimeout))
			g.Expect(stored(api).Status.Phase).To(BeEmpty())
			if providerRuns {
				lo.Must(Acknowledger{api}.Sync(t.Context(), stored(api)))
			} else {
				time.Sleep(providerTimeout)
				lo.Must(controller.Sync(t.Context(), stored(api)))
			}
			g.Expect(stored(api).Status.Phase).To(Equal(fault.Armed))
		})
	}
}

func TestFaultThatCannotActSaysWhy(t *testing.T) {
	badLabel := fault.Target{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"two words": "x"}}}
	for complaint, spec := range map[string]fault.Spec{
		"needs the fake cloud": {Type: fault.Vanishes},
		"selector is invalid":  {Type: fault.NotReady, Target: badLabel},
	} {
		api := apiWith(spec)
		settle(api, &fleet{size: 1})
		NewWithT(t).Expect(stored(api).Status).To(And(HaveField("Phase", BeEmpty()), HaveField("Message", ContainSubstring(complaint))))
	}
}
