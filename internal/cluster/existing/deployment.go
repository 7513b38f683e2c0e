package existing

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/deployment"
)

// Deployment is where Karpenter runs.
type Deployment struct{ deployment.Deployment }

// Deployment returns the one of that namespace/name, which need not exist.
func (c *Connection) Deployment(reference string) *Deployment {
	namespace, name, _ := strings.Cut(reference, "/")
	return &Deployment{deployment.Deployment{API: c.typed, Namespace: namespace, Name: name}}
}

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

// Log returns what its present pods have logged since then.
func (d *Deployment) Log(ctx context.Context, since time.Time) (string, error) {
	pods, err := d.Pods(ctx)
	var all strings.Builder
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && history.Staying(&pod) {
			options := &corev1.PodLogOptions{Container: deployment.Controller(&pod.Spec).Name, SinceTime: &metav1.Time{Time: since}}
			text, unread := d.API.CoreV1().Pods(d.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			all.Write(text)
			err = errors.Join(err, unread)
		}
	}
	return all.String(), err
}
