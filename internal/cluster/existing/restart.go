package existing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/deployment"
)

// originalKey is a label of a Deployment that a run has changed, and the annotation from which to restore it.
const originalKey = "sawhorse.test/original"

// original is all that a restart changes. Another version of Sawhorse may have to read it, so fields are only added.
type original struct {
	Replicas *int32          `json:"replicas"`
	Command  []string        `json:"command,omitempty"`
	Args     []string        `json:"args,omitempty"`
	Env      []corev1.EnvVar `json:"env,omitempty"`
}

// Kill scales it to nothing, and gives its pods a second to end.
func (d *Deployment) Kill(ctx context.Context) error {
	err := d.Update(ctx, func(object *appsv1.Deployment) error {
		if !lo.HasKey(object.Annotations, originalKey) {
			c := deployment.Controller(&object.Spec.Template.Spec)
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, originalKey, string(lo.Must(json.Marshal(original{object.Spec.Replicas, c.Command, c.Args, c.Env}))))
			metav1.SetMetaDataLabel(&object.ObjectMeta, originalKey, "saved")
		}
		object.Spec.Replicas = new(int32(0))
		return nil
	})
	if err != nil {
		return err
	}
	return cluster.Await(ctx, "the controller to end", func(ctx context.Context) error {
		pods, err := d.Pods(ctx)
		for _, pod := range pods {
			err = errors.Join(err, fmt.Errorf("the controller's pod %s has not ended", pod.Name),
				client.IgnoreNotFound(d.API.CoreV1().Pods(d.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(1))))
		}
		return err
	})
}

// Start takes complete gates and flags, and ignores repair policies.
func (d *Deployment) Start(ctx context.Context, settings provider.Settings) error {
	if err := d.Kill(ctx); err != nil {
		return err
	}
	return d.revert(ctx, func(object *appsv1.Deployment) {
		configure(deployment.Controller(&object.Spec.Template.Spec), settings)
	})
}

// Restore puts it back as it was before the first Kill.
func (d *Deployment) Restore(ctx context.Context) error {
	err := d.revert(ctx, func(object *appsv1.Deployment) {
		delete(object.Annotations, originalKey)
		delete(object.Labels, originalKey)
	})
	if err != nil {
		return fmt.Errorf("restoring Karpenter's Deployment %s, which sawhorse clean tries again: %w", d, err)
	}
	return nil
}

// revert undoes all changes, makes one more, and waits until the controller works.
func (d *Deployment) revert(ctx context.Context, then func(*appsv1.Deployment)) error {
	err := d.Update(ctx, func(object *appsv1.Deployment) error {
		if saved, changed := object.Annotations[originalKey]; changed {
			var was original
			if err := json.Unmarshal([]byte(saved), &was); err != nil {
				return fmt.Errorf("its annotation %s is damaged: %w", originalKey, err)
			}
			c := deployment.Controller(&object.Spec.Template.Spec)
			object.Spec.Replicas, c.Command, c.Args, c.Env = was.Replicas, was.Command, was.Args, was.Env
		}
		then(object)
		return nil
	})
	if err != nil {
		return err
	}
	return cluster.Await(ctx, "the controller to work", func(ctx context.Context) error {
		object, err := d.Get(ctx)
		if err != nil {
			return err
		}
		if status := object.Status; status.ObservedGeneration < object.Generation || status.Replicas > status.UpdatedReplicas {
			return fmt.Errorf("the Deployment %s has not rolled out", d)
		}
		_, err = d.Leader(ctx)
		return err
	})
}

func (c *Connection) alteredDeployments(ctx context.Context) ([]*Deployment, error) {
	list, err := c.typed.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: originalKey})
	if err != nil {
		return nil, err
	}
	return lo.Map(list.Items, func(d appsv1.Deployment, _ int) *Deployment { return c.Deployment(d.Namespace + "/" + d.Name) }), nil
}
