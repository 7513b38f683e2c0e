package invariant

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// classOf names a pool's NodeClass as a mark does.
func classOf(pool *karpv1.NodePool) string {
	class := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef)
	return class.Kind + "/" + class.Name
}

// readClasses returns the Ready condition of each NodeClass of a kind that a pool names, by Kind/name.
func readClasses(ctx context.Context, api client.Client) (map[string]status.Condition, error) {
	var pools karpv1.NodePoolList
	if err := api.List(ctx, &pools); err != nil {
		return nil, err
	}
	kinds := lo.UniqMap(pools.Items, func(pool karpv1.NodePool, _ int) schema.GroupKind {
		class := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef)
		return schema.GroupKind{Group: class.Group, Kind: class.Kind}
	})
	ready := map[string]status.Condition{}
	for _, kind := range kinds {
		mapping, err := api.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		var classes unstructured.UnstructuredList
		classes.SetGroupVersionKind(mapping.GroupVersionKind)
		if err := api.List(ctx, &classes); err != nil {
			return nil, err
		}
		for _, class := range classes.Items {
			conditions := (&status.UnstructuredAdapter[*unstructured.Unstructured]{Unstructured: class}).GetConditions()
			if c, found := lo.Find(conditions, func(c status.Condition) bool { return c.Type == status.ConditionReady }); found && history.Staying(&class) {
				// A condition that comes from a CRD's default has a time that is made up.
				c.LastTransitionTime.Time = lo.Latest(c.LastTransitionTime.Time, class.GetCreationTimestamp().Time)
				ready[kind.Kind+"/"+class.GetName()] = c
			}
		}
	}
	return ready, nil
}

// judgeClasses expects a pool to say whether its NodeClass is Ready, for as long as that has been so.
func (b *books) judgeClasses(o Observation) {
	for _, name := range slices.Sorted(maps.Keys(b.pools)) {
		pool := b.pools[name]
		class := classOf(pool.last())
		ready, seen := o.Classes[class]
		if !seen {
			continue
		}
		differs := pool.while(func(pool *karpv1.NodePool) bool {
			said, says := lo.Find(pool.Status.Conditions, func(c status.Condition) bool { return c.Type == karpv1.ConditionTypeNodeClassReady })
			return says && classOf(pool) == class && history.Staying(pool) && (said.Status == metav1.ConditionTrue) != (ready.Status == metav1.ConditionTrue)
		})
		// The timestamp has whole seconds.
		known := spans{{ready.LastTransitionTime.Add(time.Second), o.At}}
		if wrong, found := lo.First(differs.and(known).without(b.cutOff).lasting(b.lag)); found {
			b.accuse("node-class", wrong.from.Add(b.lag), "%s had been Ready=%s since %s, and the condition NodeClassReady of %s did not follow",
				class, ready.Status, clock(ready.LastTransitionTime.Time), pool.last())
		}
	}
}
