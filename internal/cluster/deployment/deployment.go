// Package deployment finds and edits the pods of a controller that runs as a Deployment and elects a leader.
package deployment

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Deployment names one, which need not exist.
type Deployment struct {
	API             kubernetes.Interface
	Namespace, Name string
}

func (d Deployment) String() string { return d.Namespace + "/" + d.Name }

// Controller tells the controller's container from sidecars by the name that Karpenter's charts give it.
func Controller(pod *corev1.PodSpec) *corev1.Container {
	return &pod.Containers[max(slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "controller" }), 0)]
}

// Get reads it.
func (d Deployment) Get(ctx context.Context) (*appsv1.Deployment, error) {
	return d.API.AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
}

// Update patches it, so that fields which this client does not know survive.
func (d Deployment) Update(ctx context.Context, edit func(*appsv1.Deployment) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		edited, err := d.Get(ctx)
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(edited.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := edit(edited); err != nil {
			return err
		}
		_, err = d.API.AppsV1().Deployments(d.Namespace).Patch(ctx, d.Name, patch.Type(), lo.Must(patch.Data(edited)), metav1.PatchOptions{})
		return err
	})
}

// Pods returns those of its pods that have not ended.
func (d Deployment) Pods(ctx context.Context) ([]corev1.Pod, error) {
	deployment, err := d.Get(ctx)
	if err != nil {
		return nil, err
	}
	list, err := d.API.CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	// The selector may also match somebody else's pods. A ReplicaSet is named after its Deployment and its template.
	return lo.Filter(list.Items, func(pod corev1.Pod, _ int) bool {
		ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		return !ended && lo.FromPtr(metav1.GetControllerOf(&pod)).Name == d.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}), nil
}

// Leases maps the name of each lease that one of its pods holds, or last held, to the name of that pod.
func (d Deployment) Leases(ctx context.Context) (map[string]string, error) {
	leases, err := d.API.CoordinationV1().Leases(d.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	holders := map[string]string{}
	for _, lease := range leases.Items {
		if holder, _, _ := strings.Cut(lo.FromPtr(lease.Spec.HolderIdentity), "_"); strings.HasPrefix(holder, d.Name+"-") {
			holders[lease.Name] = holder
		}
	}
	return holders, nil
}

// Leader returns the pod that is doing the work.
func (d Deployment) Leader(ctx context.Context) (*corev1.Pod, error) {
	pods, err := d.Pods(ctx)
	if err != nil {
		return nil, err
	}
	leases, err := d.Leases(ctx)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if history.Serving(&pod) && (len(leases) == 0 || slices.Contains(lo.Values(leases), pod.Name)) {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("no pod of the Deployment %s is both Ready and the leader", d)
}

// Metrics reads the leader's through the API server's proxy.
func (d Deployment) Metrics(ctx context.Context) (string, error) {
	pod, err := d.Leader(ctx)
	if err != nil {
		return "", err
	}
	port := lo.FindOrElse(Controller(&pod.Spec).Ports, corev1.ContainerPort{ContainerPort: 8080}, func(port corev1.ContainerPort) bool {
		return strings.HasSuffix(port.Name, "metrics")
	})
	text, err := d.API.CoreV1().Pods(d.Namespace).ProxyGet("http", pod.Name, strconv.Itoa(int(port.ContainerPort)), "metrics", nil).DoRaw(ctx)
	return string(text), err
}
