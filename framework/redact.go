package framework

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// redacting records a shared cluster without other people's events, and without their names in the sandbox's own objects.
// Their Nodes are recorded, because the invariants count them, and ownHistory leaves them out of what is saved.
type redacting struct{ *Sandbox }

func (r redacting) Add(at time.Time, object client.Object, gone bool) error {
	switch object := object.(type) {
	case *corev1.Node:
		if !r.owns(object) {
			r.shared.names.Add(object.Name, lo.Without(object.Spec.Taints, r.taints()...))
			object.Annotations, object.Status.Images = nil, nil
		}
	case *corev1.Pod:
		for i, condition := range object.Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				object.Status.Conditions[i].Message = r.shared.names.Redact(condition.Message)
			}
		}
	case *corev1.Event:
		about := object.InvolvedObject
		ofOurNode := about.Kind == "Node" && len(r.ownNodes().Named(about.Name)) > 0
		if object.Namespace != r.Name && !strings.HasPrefix(about.Name, r.Name) && !ofOurNode {
			return nil
		}
		// The scheduler and Karpenter both say why each of the cluster's nodes or pools would not do.
		if object.Reason == "FailedScheduling" {
			object.Message = r.shared.names.Redact(object.Message)
		}
	}
	return r.History.Add(at, object, gone)
}

// ownHistory is the part of the history that may be saved or shown. It is picked afterwards, since a Node that has
// yet to register may look like somebody else's.
func (s *Sandbox) ownHistory() *history.History {
	if !s.env.Shared {
		return s.History
	}
	all, nodes := s.History, s.ownNodes()
	own := history.New(nil)
	if all.HasCalls() {
		own = history.New(s.ownCalls)
	}
	for _, mark := range all.Marks() {
		own.AddMark(mark)
	}
	replay(own, all.NodePools())
	replay(own, all.NodeClaims())
	replay(own, nodes)
	replay(own, all.Pods())
	replay(own, all.PDBs())
	replay(own, all.VolumeAttachments().Where(func(attachment *storagev1.VolumeAttachment) bool {
		return len(nodes.Named(attachment.Spec.NodeName)) > 0
	}))
	replay(own, all.Faults())
	replay(own, history.Changes[*corev1.Event](all.Events()))
	return own
}

func replay[T client.Object](into *history.History, changes history.Changes[T]) {
	for _, change := range changes {
		lo.Must0(into.Add(change.At, change.Object, change.Gone)) // a history has a place for what came from one
	}
}

// ownCalls are those about the sandbox's machines, and those about none.
func (s *Sandbox) ownCalls() []provider.Call {
	launched := s.providerIDs()
	return slices.DeleteFunc(s.History.Calls(), func(call provider.Call) bool {
		named := strings.HasPrefix(call.NodeClaim, s.Name+"-") || strings.HasPrefix(call.NodePool, s.Name+"-")
		return !named && !launched[call.ProviderID] && call.NodeClaim+call.NodePool+call.ProviderID != ""
	})
}
