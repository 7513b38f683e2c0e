package kubelet

import (
	"context"
	_ "embed" // for the stages
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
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

// These are set only on the copy of a pod that KWOK is given. One selects the stage, and stages/running.yaml reads the other.
const (
	nextStageLabel  = "sawhorse.test/next-stage"
	whyUnreadyLabel = "sawhorse.test/why-unready"
)

var (
	//go:embed stages/running.yaml
	runningPatch string
	//go:embed stages/succeeded.yaml
	succeededPatch string
)

// kwok is KWOK's pod controller, fed from our cache.
type kwok struct {
	pods   *controllers.PodController
	events chan informer.Event[*corev1.Pod]
}

func newKWOK(config *rest.Config) (*kwok, error) {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	stages, err := lifecycle.NewLifecycle([]*internalversion.Stage{running.patching(runningPatch), succeeded.patching(succeededPatch)})
	if err != nil {
		return nil, err
	}
	k := &kwok{events: make(chan informer.Event[*corev1.Pod])}
	k.pods, err = controllers.NewPodController(controllers.PodControllerConfig{
		TypedClient:          clientset,
		CIDR:                 "100.64.0.1/10",
		Lifecycle:            resources.NewStaticGetter(stages),
		PlayStageParallelism: 4,
		NodeGetFunc:          func(string) (*controllers.NodeInfo, bool) { return nil, true },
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
	return k.pods.Start(ctx, k.events)
}

// play takes a pod through a stage, soon, unless the pod has changed by then.
func (k *kwok) play(ctx context.Context, pod *corev1.Pod, next stage) {
	pod.Labels = labels.Merge(pod.Labels, labels.Set{nextStageLabel: string(next), whyUnreadyLabel: whyUnready(pod)})
	select {
	case k.events <- informer.Event[*corev1.Pod]{Type: informer.Modified, Object: pod}:
	case <-ctx.Done():
	}
}
