package invariant

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
)

// Observation is what a history lacks, at one time.
type Observation struct {
	// At is when the metrics were read.
	At time.Time
	// Metrics are Karpenter's, in Prometheus' text format. They are empty if they could not be read.
	Metrics string

	DaemonSets     appsv1.DaemonSetList
	Claims         corev1.PersistentVolumeClaimList
	Volumes        corev1.PersistentVolumeList
	StorageClasses storagev1.StorageClassList
	Overlays       karpv1alpha1.NodeOverlayList
	// Classes has the condition Ready of each NodeClass, by Kind/name.
	Classes map[string]status.Condition
}

// Observe makes an observation. metrics may be nil, and now gives the cluster's time.
func Observe(ctx context.Context, api client.Client, metrics func(context.Context) (string, error), now func() time.Time) (o Observation, err error) {
	for _, list := range []client.ObjectList{&o.DaemonSets, &o.Claims, &o.Volumes, &o.StorageClasses, &o.Overlays} {
		if err := api.List(ctx, list); err != nil && !meta.IsNoMatchError(err) { // older releases have no overlays
			return o, fmt.Errorf("listing %T for the judges: %w", list, err)
		}
	}
	if o.Classes, err = readClasses(ctx, api); err != nil {
		return o, fmt.Errorf("reading the NodeClasses for the judges: %w", err)
	}
	if metrics != nil {
		// A controller that has crashed has none. That is for no-crash to tell, and the books are then not judged.
		if text, err := metrics(ctx); err == nil {
			o.Metrics = text
		}
	}
	o.At = now()
	return o, nil
}
