package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

// namespace and the Deployments' names are those of kwok.Manifests.
const (
	namespace            = metav1.NamespaceSystem
	controllerDeployment = "karpenter"
	cloudDeployment      = "sawhorse-cloud"
)

// component is a Deployment of one pod that runs only when it is told to.
type component struct {
	// title names it in messages.
	title      string
	deployment string
	// node is the container in which its pod runs.
	node string
	api  kubernetes.Interface
	log  *os.File
	// broke is told when the pod ends unasked.
	broke func(error)

	mu      sync.Mutex
	current *run // nil while it is down
	// logStart is how long the log was at the last start.
	logStart int64
}

// start replaces the pod, if there is one, and returns once the new one is ready and works finds no fault.
// If it does not start, it stays down.
func (c *component) start(ctx context.Context, env []string, works func(context.Context, *corev1.Pod) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.stop(ctx); err != nil {
		return err
	}
	c.logStart, _ = c.log.Seek(0, io.SeekEnd) // it only shortens a message
	if err := c.update(ctx, func(spec *appsv1.DeploymentSpec) {
		spec.Replicas = new(int32(1))
		spec.Template.Spec.Containers[0].Env = containerEnv(env)
	}); err != nil {
		return err
	}
	err := retry(ctx, c.title+" to work", func(ctx context.Context) error {
		pod, err := c.startedPod(ctx)
		if err != nil {
			return err
		}
		if c.current == nil {
			c.current = c.follow(ctx, pod)
		}
		if err := c.current.verify(ctx, pod); err != nil {
			return hopeless{err}
		}
		if !statusOf(pod).Ready {
			return fmt.Errorf("pod %s is not ready", pod.Name)
		}
		return works(ctx, pod)
	})
	if err == nil {
		c.current.guard(ctx)
		return nil
	}
	if c.current != nil {
		c.current.stopFollowing()
		c.current = nil
	}
	if ctx.Err() != nil {
		return err
	}
	if !errors.As(err, &hopeless{}) {
		err = fmt.Errorf("%w; %s", err, c.logTail())
	}
	return errors.Join(err, c.stop(ctx))
}

// startedPod returns the pod once its container has been started.
func (c *component) startedPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := c.pods(ctx)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("the Deployment %s has no pod", c.deployment)
	}
	pod := &pods[0]
	switch status := statusOf(pod); {
	case status.ContainerID != "":
		return pod, nil
	case status.State.Waiting != nil:
		return nil, fmt.Errorf("pod %s is waiting: %s %s", pod.Name, status.State.Waiting.Reason, status.State.Waiting.Message)
	default:
		messages := lo.Map(pod.Status.Conditions, func(c corev1.PodCondition, _ int) string { return c.Message })
		return nil, fmt.Errorf("pod %s is %s %s", pod.Name, pod.Status.Phase, strings.Join(messages, " "))
	}
}

func (c *component) kill(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stop(ctx)
}

// stop ends the process as a crash would. Deleting its pod would let it shut down in good order, and after
// SIGKILL the kubelet would restart it. So it is frozen first, and sleeps through SIGTERM until the kubelet kills it.
func (c *component) stop(ctx context.Context) error {
	if run := c.current; run != nil {
		c.current = nil
		defer run.stopFollowing()
		if err := run.freeze(ctx); err != nil {
			return err
		}
	}
	if err := c.update(ctx, func(spec *appsv1.DeploymentSpec) { spec.Replicas = new(int32(0)) }); err != nil {
		return err
	}
	if err := waitFor(ctx, c.title+" to end", patience, func(ctx context.Context) (bool, error) {
		pods, err := c.pods(ctx)
		return len(pods) == 0, err
	}); err != nil {
		return err
	}
	// The next pod would otherwise have to wait for the lease to expire.
	return retry(ctx, "the deletion of the old lease", func(ctx context.Context) error {
		leases, err := c.leasesHeldBy(ctx, c.deployment+"-")
		for _, lease := range leases {
			err = errors.Join(err, client.IgnoreNotFound(c.api.CoordinationV1().Leases(namespace).Delete(ctx, lease.Name, metav1.DeleteOptions{})))
		}
		return err
	})
}

// detach stops watching the pod and leaves it running.
func (c *component) detach(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.log.Close()
	if c.current != nil {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		c.current.stopGuarding()
		_ = c.current.copyLog(ctx, corev1.PodLogOptions{}) // the cluster may be broken, which has been reported
		c.current.stopFollowing()
		c.current = nil
	}
}

// leads fails unless the pod has won its election.
func (c *component) leads(ctx context.Context, pod *corev1.Pod) error {
	leases, err := c.leasesHeldBy(ctx, pod.Name+"_")
	if err == nil && len(leases) == 0 {
		return fmt.Errorf("pod %s holds no lease", pod.Name)
	}
	return err
}

func (c *component) leasesHeldBy(ctx context.Context, prefix string) ([]coordinationv1.Lease, error) {
	leases, err := c.api.CoordinationV1().Leases(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return lo.Filter(leases.Items, func(lease coordinationv1.Lease, _ int) bool {
		return strings.HasPrefix(lo.FromPtr(lease.Spec.HolderIdentity), prefix)
	}), nil
}

func (c *component) pods(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := c.api.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + c.deployment})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func (c *component) update(ctx context.Context, edit func(*appsv1.DeploymentSpec)) error {
	deployments := c.api.AppsV1().Deployments(namespace)
	return retry(ctx, "an update of the Deployment "+c.deployment, func(ctx context.Context) error {
		deployment, err := deployments.Get(ctx, c.deployment, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(&deployment.Spec)
		_, err = deployments.Update(ctx, deployment, metav1.UpdateOptions{})
		return err
	})
}

func (c *component) logTail() string {
	return fmt.Sprintf("the end of %s:\n%s", c.log.Name(), proc.Tail(c.log.Name(), c.logStart))
}

// containerEnv turns NAME=value pairs into variables whose values the kubelet will not expand.
func containerEnv(pairs []string) []corev1.EnvVar {
	return lo.Map(pairs, func(pair string, _ int) corev1.EnvVar {
		name, value, _ := strings.Cut(pair, "=")
		return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
	})
}

func statusOf(pod *corev1.Pod) corev1.ContainerStatus {
	return lo.FirstOrEmpty(pod.Status.ContainerStatuses)
}
