package provider

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

// ErrNotImplemented is the answer of a provider that cannot tell.
var ErrNotImplemented = errors.New("not implemented")

// Injector causes a fault on these Nodes, which are a sandbox's own, and on no others. It returns once the cloud has
// taken the request. Lift, which may be nil, is called once: when the spec lifts the fault or ends, even after an error.
type Injector func(ctx context.Context, spec fault.Spec, nodes []*corev1.Node) (lift func(context.Context) error, err error)

// InstanceFinder looks into the cloud. Either method may return ErrNotImplemented.
type InstanceFinder interface {
	// HasInstance reports whether the cloud still has the instance behind a Node. The Node itself may be gone.
	HasInstance(ctx context.Context, node *corev1.Node) (bool, error)
	// ListInstances returns the cluster's instances that are not gone.
	ListInstances(ctx context.Context) ([]Instance, error)
}

// Instance is a machine in the cloud, which is not the same as its Node.
type Instance struct {
	ProviderID string `json:"providerID"`
	// NodeClaim and NodePool are what it was launched for, if anything.
	NodeClaim string `json:"nodeClaim,omitempty"`
	NodePool  string `json:"nodePool,omitempty"`
	// State is in the cloud's own words.
	State string `json:"state,omitempty"`
}

// CallLog tells which calls Karpenter made to its provider, across restarts of the controller.
type CallLog interface {
	// Calls returns, oldest first, the calls that ended since the log was opened.
	Calls(ctx context.Context) ([]Call, error)
}

// Call is one call from Karpenter to its provider.
type Call struct {
	// At is when it took effect.
	At         time.Time    `json:"at"`
	Method     fault.Method `json:"method"`
	NodeClaim  string       `json:"nodeClaim,omitempty"`
	NodePool   string       `json:"nodePool,omitempty"`
	ProviderID string       `json:"providerID,omitempty"`
	Result     Result       `json:"result"`
	Error      string       `json:"error,omitempty"`
	// Fault names the Fault that caused the result, if any did.
	Fault string `json:"fault,omitempty"`
	// Process differs between runs of the controller.
	Process string `json:"process,omitempty"`
}

// Result is how a call ended.
type Result string

// The results of a call.
const (
	OK                   Result = "OK"
	NotFound             Result = "NotFound"
	InsufficientCapacity Result = "InsufficientCapacity"
	NodeClassNotReady    Result = "NodeClassNotReady"
	Failed               Result = "Failed"
)
