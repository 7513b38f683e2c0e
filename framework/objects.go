package framework

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Create makes an object of any kind, in the sandbox's namespace if it needs one. Clean-up removes it.
func (s *Sandbox) Create(ctx context.Context, object client.Object) history.Moment {
	return s.act(s.reference(object)+" was created", func() error { return s.TryCreate(ctx, object) })
}

// TryCreate is Create for an object that the cluster may refuse.
func (s *Sandbox) TryCreate(ctx context.Context, object client.Object) error {
	namespaced, err := s.Client.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if s.env.Shared {
		if err := s.checkConfined(object); err != nil {
			return err
		}
	}
	if namespaced {
		object.SetNamespace(s.Name)
	}
	object.SetLabels(lo.Assign(object.GetLabels(), s.labels()))
	err = s.Client.Create(ctx, object)
	// Unless the server refused it, it may exist although its answer was lost.
	if refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err); !refused && object.GetName() != "" {
		s.made = append(s.made, clone(object))
	}
	return err
}

// Delete asks for one of the sandbox's objects to be deleted, as kubectl would, and does not wait.
func (s *Sandbox) Delete(ctx context.Context, object client.Object) history.Moment {
	s.mark(history.Deleted, object)
	current, err := fetchOwn(ctx, s, object)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return s.act("the spec deleted "+s.reference(object), func() error { return s.Client.Delete(ctx, current) })
}

// Edit patches one of the sandbox's objects. The function is given a current copy, and may be called again
// if someone else writes first.
func Edit[T client.Object](ctx context.Context, s *Sandbox, object T, edit func(T)) history.Moment {
	s.mark(history.Edited, object)
	return s.act("the spec edited "+s.reference(object), func() error { return patch(ctx, s, object, edit) })
}

// Annotate sets an annotation on one of the sandbox's objects or, with an empty value, removes it.
func (s *Sandbox) Annotate(ctx context.Context, object client.Object, key, value string) history.Moment {
	return Edit(ctx, s, object, func(object client.Object) {
		annotations := lo.Assign(object.GetAnnotations(), map[string]string{key: value})
		if value == "" {
			delete(annotations, key)
		}
		object.SetAnnotations(annotations)
	})
}

func patch[T client.Object](ctx context.Context, s *Sandbox, object T, edit func(T)) error {
	// A booting node is written by several controllers in quick succession.
	return retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond}, func() error {
		current, err := fetchOwn(ctx, s, object)
		if err != nil {
			return err
		}
		edited := clone(current)
		edit(edited)
		return s.Client.Patch(ctx, edited, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
	})
}

// fetchOwn is the way to every change of an object, and refuses one that is not the sandbox's.
func fetchOwn[T client.Object](ctx context.Context, s *Sandbox, object T) (T, error) {
	current := clone(object)
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), current); err != nil {
		return current, err
	}
	if !s.owns(current) {
		return current, fmt.Errorf("%s is %w", s.reference(current), errForeign)
	}
	return current, nil
}

var errForeign = errors.New("not the sandbox's own")

func (s *Sandbox) owns(object client.Object) bool {
	if volume, ok := object.(*corev1.PersistentVolume); ok && lo.FromPtr(volume.Spec.ClaimRef).Namespace == s.Name {
		return true
	}
	return object.GetNamespace() == s.Name || object.GetLabels()[SandboxLabel] == s.Name
}

func (s *Sandbox) labels() map[string]string {
	return map[string]string{SandboxLabel: s.Name, RunLabel: s.env.Run, SpecLabel: s.spec.ID}
}

func (s *Sandbox) mark(kind history.MarkKind, object client.Object) {
	s.Expect(object).NotTo(gomega.BeNil(), "the object does not exist yet")
	s.History.AddMark(history.Mark{At: time.Now(), Kind: kind, Object: s.reference(object)})
}

// reference is Kind/name.
func (s *Sandbox) reference(object client.Object) string {
	kind, _ := s.Client.GroupVersionKindFor(object) // a request with an unknown kind fails with a better message
	return kind.Kind + "/" + object.GetName()
}

func clone[T client.Object](object T) T {
	copied, _ := object.DeepCopyObject().(T)
	return copied
}
