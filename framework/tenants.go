package framework

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/tenant"
)

// watchNominations follows, in every namespace, the events in which Karpenter says where a pending pod is to go.
func (s *Sandbox) watchNominations(ctx context.Context, cluster client.WithWatch) cache.Store {
	nominated := client.MatchingFields{"reason": "Nominated"}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.Event{},
		Handler:    cache.ResourceEventHandlerFuncs{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				events := &corev1.EventList{}
				return events, cluster.List(ctx, events, nominated, &client.ListOptions{Raw: &options})
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return cluster.Watch(ctx, &corev1.EventList{}, nominated, &client.ListOptions{Raw: &options})
			},
		},
	})
	go informer.RunWithContext(ctx)
	return store
}

var nominatedClaim = regexp.MustCompile(`nodeclaim/([\w.-]+)`)

// findTenants protects other people's pods on the sandbox's nodes, and returns them. Such a pod changes what Karpenter does,
// and so does one for which it merely plans on those nodes. The first of either is kept as the reason not to judge the spec.
func (s *Sandbox) findTenants(ctx context.Context) ([]tenant.Occupant, error) {
	occupants, err := tenant.Protect(ctx, s.Client, s.History.NodeClaims().Current(), s.ownNodes().Current())
	seen := lo.Map(occupants, func(occupant tenant.Occupant, _ int) string { return occupant.String() })
	for _, item := range s.shared.nominations.List() {
		event, _ := item.(*corev1.Event)
		claim := lo.LastOrEmpty(nominatedClaim.FindStringSubmatch(event.Message))
		if pod := event.InvolvedObject; pod.Kind == "Pod" && pod.Namespace != s.Name && len(s.History.NodeClaims().Named(claim)) > 0 {
			seen = append(seen, fmt.Sprintf("Karpenter meant somebody else's pod %s/%s to run on %s", pod.Namespace, pod.Name, claim))
		}
	}
	if len(seen) > 0 && s.shared.disturbance == "" {
		s.shared.disturbance = "it was not judged, since " + slices.Min(seen)
	}
	return occupants, err
}

// evictTenants returns what keeps the sandbox's nodes from being removed.
func (s *Sandbox) evictTenants(ctx context.Context) []string {
	occupants, err := s.findTenants(ctx)
	left := lo.Map(occupants, func(occupant tenant.Occupant, _ int) string { return occupant.Evict(ctx, s.Client) })
	if err != nil {
		return append(left, err.Error())
	}
	return left
}

// noteOthersDisruption offers a cause for a failure. Karpenter has one loop for the disruption of all pools.
func (s *Sandbox) noteOthersDisruption() {
	disrupted := s.History.Nodes().Where(history.Tainted(karpv1.DisruptedTaintKey)).Ever()
	if s.env.Shared && !lo.EveryBy(disrupted, func(node *corev1.Node) bool { return s.owns(node) }) {
		s.Note("Karpenter disrupted other people's nodes meanwhile, which delays its work on the spec's")
	}
}
