package existing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

const (
	// originalKey is a label of a Deployment that a run has changed, and the annotation from which to restore it.
	originalKey  = "sawhorse.test/original"
	restartTakes = 5 * time.Minute
)

// original is all that a restart changes. Another version of Sawhorse may have to read it, so fields are only added.
type original struct {
	Replicas *int32          `json:"replicas"`
	Command  []string        `json:"command,omitempty"`
	Args     []string        `json:"args,omitempty"`
	Env      []corev1.EnvVar `json:"env,omitempty"`
}

// Kill scales it to nothing, and gives its pods a second to end.
func (d *Deployment) Kill(ctx context.Context) error {
	err := d.update(ctx, func(deployment *appsv1.Deployment) error {
		if !lo.HasKey(deployment.Annotations, originalKey) {
			c := controllerOf(&deployment.Spec.Template.Spec)
			metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, originalKey, string(lo.Must(json.Marshal(original{deployment.Spec.Replicas, c.Command, c.Args, c.Env}))))
			metav1.SetMetaDataLabel(&deployment.ObjectMeta, originalKey, "saved")
		}
		deployment.Spec.Replicas = new(int32(0))
		return nil
	})
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		pods, err := d.pods(ctx)
		for _, pod := range pods {
			err = errors.Join(err, fmt.Errorf("the controller's pod %s has not ended", pod.Name),
				client.IgnoreNotFound(d.cluster.client.Delete(ctx, &pod, client.GracePeriodSeconds(1))))
		}
		return err
	})
}

// Start takes complete gates and flags, and ignores repair policies.
func (d *Deployment) Start(ctx context.Context, settings provider.Settings) error {
	if err := d.Kill(ctx); err != nil {
		return err
	}
	return d.revert(ctx, func(deployment *appsv1.Deployment) { configure(controllerOf(&deployment.Spec.Template.Spec), settings) })
}

// Restore puts it back as it was before the first Kill.
func (d *Deployment) Restore(ctx context.Context) error {
	err := d.revert(ctx, func(deployment *appsv1.Deployment) {
		delete(deployment.Annotations, originalKey)
		delete(deployment.Labels, originalKey)
	})
	if err != nil {
		return fmt.Errorf("restoring Karpenter's Deployment %s, which sawhorse clean tries again: %w", d, err)
	}
	return nil
}

// revert undoes all changes, makes one more, and waits until the controller works.
func (d *Deployment) revert(ctx context.Context, then func(*appsv1.Deployment)) error {
	err := d.update(ctx, func(deployment *appsv1.Deployment) error {
		if saved, changed := deployment.Annotations[originalKey]; changed {
			var was original
			if err := json.Unmarshal([]byte(saved), &was); err != nil {
				return fmt.Errorf("its annotation %s is damaged: %w", originalKey, err)
			}
			c := controllerOf(&deployment.Spec.Template.Spec)
			deployment.Spec.Replicas, c.Command, c.Args, c.Env = was.Replicas, was.Command, was.Args, was.Env
		}
		then(deployment)
		return nil
	})
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		deployment, err := d.get(ctx)
		if err != nil {
			return err
		}
		if status := deployment.Status; status.ObservedGeneration < deployment.Generation || status.Replicas > status.UpdatedReplicas {
			return fmt.Errorf("the Deployment %s has not rolled out", d)
		}
		_, err = d.leader(ctx)
		return err
	})
}

func (d *Deployment) update(ctx context.Context, edit func(*appsv1.Deployment) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		before, err := d.get(ctx)
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if err := edit(after); err != nil {
			return err
		}
		return d.cluster.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// await returns check's last error if it never passes.
func await(ctx context.Context, check func(context.Context) error) (last error) {
	err := wait.PollUntilContextTimeout(ctx, time.Second/2, restartTakes, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	return errors.Join(last, err)
}

func (c *Connection) alteredDeployments(ctx context.Context) ([]*Deployment, error) {
	list, err := c.typed.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: originalKey})
	if err != nil {
		return nil, err
	}
	return lo.Map(list.Items, func(d appsv1.Deployment, _ int) *Deployment { return &Deployment{c, d.Namespace, d.Name} }), nil
}
