package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// load applies the user's files, and tries all that comes later, so that a mistake shows at once.
func (d *director) load(ctx context.Context) error {
	// A pod that tolerates every taint would otherwise be safe there from every fault.
	anchor := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "sawhorse-anchor"}}
	if err := d.api.Status().Patch(ctx, anchor, client.RawPatch(types.MergePatchType, []byte(`{"status": {"allocatable": {"pods": "0"}}}`))); err != nil {
		return fmt.Errorf("closing the anchor node to pods: %w", err)
	}
	waited := false
	for _, object := range d.fleet.Batches[0] {
		if object.RunsPods() && !waited { // or the first pool to be Ready would get all the pods
			if err := d.pass(ctx, 5*time.Second); err != nil {
				return err
			}
			waited = true
		}
		if err := d.apply(ctx, object); err != nil {
			return err
		}
	}
	for _, c := range d.cues {
		for _, object := range slices.Concat(c.objects, c.faults) {
			if err := d.send(ctx, client.NewDryRunClient(d.api), object); err != nil && !isRefusedPod(object, err) {
				return err
			}
		}
	}
	return nil
}

func (d *director) apply(ctx context.Context, object *fleet.Object) error {
	if before := d.live[object.String()]; before != nil {
		if reflect.DeepEqual(before.Object, object.Object) {
			return nil
		}
		d.mark(history.Mark{Kind: history.Edited, Object: object.GetKind() + "/" + object.GetName()})
	}
	applied := answer.Applied{At: d.cluster.Now(), Workload: object.Workload}
	if err := d.send(ctx, d.api, object); isRefusedPod(object, err) {
		applied.Refusal = err.Error()
	} else if err != nil {
		return err
	}
	if d.live[object.String()] = object; object.Workload != nil {
		d.evidence.Applied = append(d.evidence.Applied, applied)
	}
	return nil
}

// isRefusedPod tells the failure of a workload, as by a quota, from a manifest that is wrong.
func isRefusedPod(object *fleet.Object, err error) bool {
	return object.GetKind() == "Pod" && apierrors.IsForbidden(err)
}

// send creates an object or, like kubectl apply, changes only what differs from the version before.
func (d *director) send(ctx context.Context, api client.Client, object *fleet.Object) (err error) {
	d.applying = object
	defer func() { d.applying = nil }()
	if before := d.live[object.String()]; before != nil {
		err = api.Patch(ctx, object.DeepCopy(), client.MergeFrom(before.Unstructured))
	} else if err = api.Create(ctx, object.DeepCopy()); apierrors.IsAlreadyExists(err) { // as the namespace default does
		err = api.Patch(ctx, object.DeepCopy(), client.Merge)
	}
	if err != nil {
		return fmt.Errorf("%s: the cluster refuses %s: %w", cmp.Or(object.Place, "a stand-in"), object, err)
	}
	return nil
}

// HandleWarningHeader passes on what the API server says of a field that it drops.
func (d *director) HandleWarningHeader(_ int, _, warning string) {
	if d.applying == nil || !strings.HasPrefix(warning, "unknown field") {
		return
	}
	before := len(d.Notes.Warnings)
	d.Notes.Warnings.Add("%s (%s): the %s is ignored; check its spelling and indentation", d.applying, d.applying.Place, warning)
	for _, added := range d.Notes.Warnings[before:] {
		fmt.Fprintln(d.out, "Warning:", added)
	}
}
