package kubelet

import (
	"context"
	_ "embed" // for the stages
	"errors"
	"fmt"
	"os"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kwok/pkg/apis/internalversion"
	"sigs.k8s.io/kwok/pkg/config/resources"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	kwoklog "sigs.k8s.io/kwok/pkg/log"
	"sigs.k8s.io/kwok/pkg/utils/informer"
	"sigs.k8s.io/kwok/pkg/utils/lifecycle"
)

// stage names a KWOK Stage.
type stage string

const (
	running   stage = "running"
	succeeded stage = "succeeded"
)

// nextStageLabel selects the stage. It is set only on the copy of a pod that KWOK is given.
const nextStageLabel = "sawhorse.test/next-stage"

var (
	//go:embed stages/running.yaml
	runningPatch string
	//go:embed stages/succeeded.yaml
	succeededPatch string
)

const (
	podWorkers = 4
	// leaseWorkers are many because real kubelets do not queue behind each other. With a few, a slow API server would
	// make a large fleet NotReady.
	leaseWorkers = 256
	// leaseHeartbeats is how long a lease lasts, as in a real kubelet.
	leaseHeartbeats = 4
)

// kwok is KWOK's lease and pod controllers, fed from our cache.
type kwok struct {
	kubelets *Kubelets
	leases   *leases
	pods     *controllers.PodController
	events   chan informer.Event[*corev1.Pod]
}

func newKWOK(config *rest.Config, kubelets *Kubelets) (*kwok, error) {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	stages, err := lifecycle.NewLifecycle([]*internalversion.Stage{running.patching(runningPatch), succeeded.patching(succeededPatch)})
	if err != nil {
		return nil, err
	}
	k := &kwok{kubelets: kubelets, events: make(chan informer.Event[*corev1.Pod])}
	k.pods, err = controllers.NewPodController(controllers.PodControllerConfig{
		TypedClient:          clientset,
		CIDR:                 "100.64.0.1/10",
		Lifecycle:            resources.NewStaticGetter(stages),
		PlayStageParallelism: podWorkers,
		NodeGetFunc:          func(string) (*controllers.NodeInfo, bool) { return nil, true },
	})
	if err != nil {
		return nil, err
	}
	k.leases, err = newLeases(controllers.NodeLeaseControllerConfig{
		TypedClient:          clientset,
		HolderIdentity:       "sawhorse", // the same after a restart, so that no lease has to run out first
		LeaseDurationSeconds: uint(leaseHeartbeats * kubelets.Heartbeat.Seconds()),
		RenewInterval:        kubelets.Heartbeat,
		RenewIntervalJitter:  0.04,
		LeaseParallelism:     leaseWorkers,
		GetLease:             k.lease,
		MutateLeaseFunc:      k.approve,
	})
	return k, err
}

func (s stage) patching(template string) *internalversion.Stage {
	return &internalversion.Stage{
		ObjectMeta: metav1.ObjectMeta{Name: string(s)},
		Spec: internalversion.StageSpec{
			Selector: &internalversion.StageSelector{MatchLabels: map[string]string{nextStageLabel: string(s)}},
			Steps:    []internalversion.StageStep{{Patch: &internalversion.StagePatch{Subresource: "status", Template: template}}},
		},
	}
}

// Start implements manager.Runnable.
func (k *kwok) Start(ctx context.Context) error {
	ctx = kwoklog.NewContext(ctx, kwoklog.NewLogger(os.Stderr, kwoklog.LevelWarn))
	return errors.Join(k.leases.Start(ctx), k.pods.Start(ctx, k.events))
}

// play takes a pod through a stage, soon, unless the pod has changed by then.
func (k *kwok) play(ctx context.Context, pod *corev1.Pod, next stage) {
	pod.Labels = labels.Merge(pod.Labels, labels.Set{nextStageLabel: string(next)})
	select {
	case k.events <- informer.Event[*corev1.Pod]{Type: informer.Modified, Object: pod}:
	case <-ctx.Done():
	}
}

func (k *kwok) lease(node string) (*coordinationv1.Lease, bool) {
	lease := &coordinationv1.Lease{}
	if k.kubelets.Client.Get(context.Background(), client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: node}, lease) != nil {
		return nil, false
	}
	return lease, true
}

// approve is asked before each write of a lease, so that none is renewed for a Node that has gone or fallen silent
// since KWOK was last told.
func (k *kwok) approve(lease *coordinationv1.Lease) error {
	ctx := context.Background()
	node, err := k.kubelets.liveNode(ctx, lease.Name)
	if err != nil {
		return err
	}
	if node == nil {
		k.leases.ReleaseHold(lease.Name)
		// The kubelet may have come back, and asked for the hold, just before that release.
		if node, _ = k.kubelets.liveNode(ctx, lease.Name); node == nil {
			return fmt.Errorf("the kubelet of %s has stopped, so this is as intended", lease.Name)
		}
		k.leases.TryHold(lease.Name)
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	return nil
}
