package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
)

const (
	// markerName is a ConfigMap that is made when a cluster is complete and still empty. It says what the
	// cluster was made from, and whatever is younger is some run's.
	markerName    = "sawhorse"
	configHashKey = "recipe"

	// A cluster that takes longer to answer, or to be emptied, is quicker to replace.
	answerTimeout = 15 * time.Second
	emptyTimeout  = 2 * time.Minute
)

var (
	systemNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease, "local-path-storage"}
	// harmlessKinds affect no spec, and some come back by themselves.
	harmlessKinds = []string{"Event", "CustomResourceDefinition", "ComponentStatus", "Endpoints"}
)

func (c *Cluster) markComplete(ctx context.Context) error {
	marker := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: markerName},
		Data:       map[string]string{configHashKey: c.factory.configHash},
	}
	return cluster.Await(ctx, "the ConfigMap "+markerName, func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(c.objects.Create(ctx, marker))
	})
}

// reuse makes a cluster that an earlier run left as good as new, with both pods down.
func (c *Cluster) reuse(ctx context.Context) error {
	if err := c.claim.clearState(); err != nil {
		return err
	}
	if err := newKind().ExportKubeConfig(c.claim.name, c.claim.kubeconfig(), false); err != nil {
		return errors.New("it is stopped or was never finished")
	}
	if err := c.connect(); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	marker, err := c.api.CoreV1().ConfigMaps(namespace).Get(asking, markerName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("it does not answer or was never finished: %w", err)
	}
	if marker.Data[configHashKey] != c.factory.configHash {
		return errors.New("it has another node image or configuration")
	}

	emptying, cancel := context.WithTimeout(ctx, emptyTimeout)
	defer cancel()
	if err := errors.Join(c.controller.kill(emptying), c.cloud.kill(emptying)); err != nil {
		return err
	}
	if err := cluster.Await(emptying, "the last run's objects to go", func(ctx context.Context) error {
		return c.deleteLeftovers(ctx, marker.CreationTimestamp)
	}); err != nil {
		return err
	}
	return c.install(ctx)
}

// deleteLeftovers deletes by force what was made since the marker, and fails if there was anything.
// Finalizers can be ignored, since the cloud's instances are objects too.
func (c *Cluster) deleteLeftovers(ctx context.Context, completed metav1.Time) error {
	served, err := discovery.ServerPreferredResources(c.api.Discovery())
	if err != nil {
		return err
	}
	var found []error
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served) {
		for _, resource := range group.APIResources {
			if slices.Contains(harmlessKinds, resource.Kind) {
				continue
			}
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(kind)
			if err := c.objects.List(ctx, &list); err != nil {
				return err
			}
			for _, object := range list.Items {
				if object.SetGroupVersionKind(kind); isLeftover(&object, completed) {
					found = append(found, fmt.Errorf("%s %s is left", kind.Kind, object.Name), c.deleteByForce(ctx, &object))
				}
			}
		}
	}
	return errors.Join(found...)
}

func isLeftover(object *metav1.PartialObjectMetadata, completed metav1.Time) bool {
	// The controller manager puts these two in every namespace, and back if they are deleted.
	fixture := object.Kind == "ServiceAccount" && object.Name == "default" || object.Kind == "ConfigMap" && object.Name == "kube-root-ca.crt"
	return !object.CreationTimestamp.Before(&completed) && !fixture && !slices.Contains(systemNamespaces, object.Namespace)
}

func (c *Cluster) deleteByForce(ctx context.Context, object client.Object) error {
	err := c.objects.Delete(ctx, object, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err == nil && len(object.GetFinalizers()) > 0 {
		err = c.objects.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
	}
	return client.IgnoreNotFound(err)
}
