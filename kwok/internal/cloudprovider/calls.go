package cloudprovider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/calllog"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
)

// call is a call from Karpenter while it is being served.
type call struct {
	method  fault.Method
	subject faults.Subject
	// fault names the Fault that has shaped the answer, if any has.
	fault string
}

func (p *Provider) callAbout(ctx context.Context, method fault.Method, claim *karpv1.NodeClaim) *call {
	subject := faults.Subject{NodeClaim: claim.Name, Instance: claim.Status.ProviderID, Labels: claim.Labels}
	if name, ours := instance.NameOf(claim.Status.ProviderID); ours {
		var node corev1.Node
		_ = p.Cache.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy) // there need not be one
		subject.Name, subject.Labels = name, labels.Merge(claim.Labels, node.Labels)
	}
	return &call{method: method, subject: subject}
}

func (c *call) listedIn(spec fault.Spec) bool { return slices.Contains(spec.Methods, c.method) }

func (p *Provider) serve(ctx context.Context, c *call, work func() error) error {
	return p.answer(ctx, c, p.attempt(ctx, c, work))
}

// attempt does the work of a call, unless a fault fails it.
func (p *Provider) attempt(ctx context.Context, c *call, work func() error) error {
	failure, err := p.strike(ctx, c, fault.APIError, c.listedIn)
	if err != nil {
		return err
	}
	if failure == nil {
		return work()
	}
	err = injected("the cloud's API failed", failure)
	if c.method == fault.Create && failure.Spec.Reason != "" {
		return karpenter.NewCreateError(err, failure.Spec.Reason, err.Error())
	}
	return err
}

// answer logs the outcome of a call, and then holds it back if a fault says so.
func (p *Provider) answer(ctx context.Context, c *call, err error) error {
	latency, latencyErr := p.strike(ctx, c, fault.APILatency, c.listedIn)
	if latencyErr != nil {
		log.FromContext(ctx).Error(latencyErr, "drawing for an APILatency fault")
	}
	p.record(ctx, c, err)
	if latency != nil {
		select {
		case <-time.After(latency.Spec.Delay.Duration):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// strike returns the fault of a type that hits a call, if any does.
func (p *Provider) strike(ctx context.Context, c *call, t fault.Type, relevant faults.Filter) (*fault.Fault, error) {
	f, err := p.Faults.HitCall(ctx, c.method, c.subject, t, relevant)
	if f != nil {
		c.fault = cmp.Or(c.fault, f.Name)
	}
	return f, err
}

func injected(what string, f *fault.Fault) error {
	return fmt.Errorf("%s (injected by Fault %s)", what, f.Name)
}

func (p *Provider) record(ctx context.Context, c *call, err error) {
	if frequent := c.method == fault.IsDrifted || c.method == fault.GetInstanceTypes; frequent && c.fault == "" {
		return
	}
	entry := provider.Call{
		At: time.Now(), Method: c.method, Result: resultOf(err), Fault: c.fault, Process: p.Process,
		NodeClaim: c.subject.NodeClaim, NodePool: c.subject.Labels[karpv1.NodePoolLabelKey], ProviderID: c.subject.Instance,
	}
	if err != nil {
		entry.Error = err.Error()
	}
	if err := calllog.Write(p.Log, entry); err != nil {
		log.FromContext(ctx).Error(err, "logging a call to the provider")
	}
}

func resultOf(err error) provider.Result {
	switch {
	case err == nil:
		return provider.OK
	case karpenter.IsNodeClaimNotFoundError(err):
		return provider.NotFound
	case karpenter.IsInsufficientCapacityError(err):
		return provider.InsufficientCapacity
	case karpenter.IsNodeClassNotReadyError(err):
		return provider.NodeClassNotReady
	default:
		return provider.Failed
	}
}
