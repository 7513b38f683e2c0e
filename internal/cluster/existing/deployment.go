package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Deployment is where Karpenter runs.
type Deployment struct {
	cluster         *Connection
	namespace, name string
}

// Deployment returns the one of that namespace/name, which need not exist.
func (c *Connection) Deployment(reference string) *Deployment {
	namespace, name, _ := strings.Cut(reference, "/")
	return &Deployment{c, namespace, name}
}

func (d *Deployment) String() string { return d.namespace + "/" + d.name }

// findDeployment goes by the label that Karpenter's Helm charts set. It returns nothing if no Deployment has that.
func (c *Connection) findDeployment(ctx context.Context) (reference string, err error) {
	list, err := c.typed.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=karpenter"})
	if err != nil {
		return "", err
	}
	found := lo.Map(list.Items, func(d appsv1.Deployment, _ int) string { return d.Namespace + "/" + d.Name })
	if len(found) > 1 {
		return "", fmt.Errorf("%s all look like Karpenter; name one as controller.namespace and controller.deployment in a provider file", strings.Join(found, ", "))
	}
	return lo.FirstOrEmpty(found), nil
}

func (d *Deployment) get(ctx context.Context) (*appsv1.Deployment, error) {
	return d.cluster.typed.AppsV1().Deployments(d.namespace).Get(ctx, d.name, metav1.GetOptions{})
}

// controllerOf tells Karpenter's container from sidecars by the name that its charts give it.
func controllerOf(pod *corev1.PodSpec) *corev1.Container {
	return &pod.Containers[max(slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "controller" }), 0)]
}

func (d *Deployment) pods(ctx context.Context) ([]corev1.Pod, error) {
	deployment, err := d.get(ctx)
	if err != nil {
		return nil, err
	}
	list, err := d.cluster.typed.CoreV1().Pods(d.namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	// The selector may also match somebody else's pods. A ReplicaSet is named after its Deployment and its template.
	return lo.Filter(list.Items, func(pod corev1.Pod, _ int) bool {
		ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		return !ended && lo.FromPtr(metav1.GetControllerOf(&pod)).Name == d.name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}), nil
}

// leader returns the pod that is doing the work.
func (d *Deployment) leader(ctx context.Context) (*corev1.Pod, error) {
	pods, err := d.pods(ctx)
	if err != nil {
		return nil, err
	}
	leases, err := d.cluster.typed.CoordinationV1().Leases(d.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var holders []string
	for _, lease := range leases.Items {
		if holder, _, _ := strings.Cut(lo.FromPtr(lease.Spec.HolderIdentity), "_"); strings.HasPrefix(holder, d.name+"-") {
			holders = append(holders, holder)
		}
	}
	for _, pod := range pods {
		if history.Serving(&pod) && (len(holders) == 0 || slices.Contains(holders, pod.Name)) {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("no pod of the Deployment %s is both Ready and the leader", d)
}

// Metrics reads them through the API server's proxy.
func (d *Deployment) Metrics(ctx context.Context) (string, error) {
	pod, err := d.leader(ctx)
	if err != nil {
		return "", err
	}
	port := lo.FindOrElse(controllerOf(&pod.Spec).Ports, corev1.ContainerPort{ContainerPort: 8080}, func(port corev1.ContainerPort) bool {
		return strings.HasSuffix(port.Name, "metrics")
	})
	text, err := d.cluster.typed.CoreV1().Pods(d.namespace).ProxyGet("http", pod.Name, strconv.Itoa(int(port.ContainerPort)), "metrics", nil).DoRaw(ctx)
	return string(text), err
}

// Log returns what its present pods have logged since then.
func (d *Deployment) Log(ctx context.Context, since time.Time) (string, error) {
	pods, err := d.pods(ctx)
	var all strings.Builder
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && history.Staying(&pod) {
			options := &corev1.PodLogOptions{Container: controllerOf(&pod.Spec).Name, SinceTime: &metav1.Time{Time: since}}
			text, unread := d.cluster.typed.CoreV1().Pods(d.namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			all.Write(text)
			err = errors.Join(err, unread)
		}
	}
	return all.String(), err
}
