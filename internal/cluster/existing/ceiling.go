package existing

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// DefaultMaxNodes is the ceiling of a run that names none.
const DefaultMaxNodes = 20

// watchCeiling calls passed whenever a run has more NodeClaims than that, until ctx ends. It returns once it is watching.
// Those being deleted have an equal allowance of their own, since a node that drains has its replacement beside it.
func (c *Connection) watchCeiling(ctx context.Context, run string, ceiling int, passed func(error)) error {
	informer := metadatainformer.NewFilteredMetadataInformer(c.metadata, nodeClaims, "", 0, nil, func(options *metav1.ListOptions) {
		options.LabelSelector = framework.RunLabel + "=" + run
	}).Informer()
	count := func(any) {
		var staying, leaving int
		for _, claim := range informer.GetStore().List() {
			if claim.(metav1.Object).GetDeletionTimestamp() == nil {
				staying++
			} else {
				leaving++
			}
		}
		if staying > ceiling || staying+leaving > 2*ceiling {
			passed(fmt.Errorf("the node ceiling of %d was passed: the run had %d NodeClaims, and %d more being deleted", ceiling, staying, leaving))
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: count}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	starting, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if !cache.WaitForCacheSync(starting.Done(), informer.HasSynced) {
		return fmt.Errorf("cannot watch NodeClaims, to hold the run to its ceiling: %w", starting.Err())
	}
	return nil
}
