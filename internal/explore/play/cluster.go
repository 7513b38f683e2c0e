package play

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/recorder"
	"github.com/karpenter-sawhorse/sawhorse/internal/scenario"
)

const (
	// poolsTake is how long the pools get to turn Ready, or the first to do so would get all the pods.
	poolsTake = 5 * time.Second
	// endlessFaults is how long a Fault without a duration lasts after the last step.
	endlessFaults = 2 * time.Minute
	// longestFaults is how long any other may.
	longestFaults = 20 * time.Minute
	// longestExtension is how much longer a case may run, so that the cluster has been still for all the judges' patience.
	longestExtension = 3 * time.Minute
)

// player takes a cluster through a case. The whole cluster is the case's, so there is no sandbox.
type player struct {
	env     framework.Environment
	api     client.WithWatch
	history *history.History
	// zero is when the workloads were created.
	zero         time.Time
	down         bool
	observations []invariant.Observation
	// existed has the IDs of the objects that were applied.
	existed map[string]bool
	// unread is an error of the provider's logs.
	unread error
}

func playCluster(ctx context.Context, env framework.Environment, c cases.Case, dir string) (outcome Outcome, err error) {
	events, err := cases.Events(dir)
	if err != nil {
		return outcome, err
	}
	p := &player{env: env, existed: map[string]bool{}}
	if p.api, err = client.NewWithWatch(env.Config, client.Options{Scheme: scheme.Scheme}); err != nil {
		return outcome, err
	}
	log, err := startAfresh(ctx, &p.env, c.Settings())
	if err != nil {
		return outcome, err
	}
	defer log.Close()
	outcome.Findings, err = p.recorded(ctx, c, events, log)
	// What was found stands, and another cluster is all that a failed sweep costs.
	outcome.LeftOver = errors.Join(env.Provider.Controller.Kill(ctx), sweep(ctx, p.api, c)) != nil
	return outcome, err
}

func (p *player) recorded(ctx context.Context, c cases.Case, events []scenario.Event, log io.Reader) ([]invariant.Finding, error) {
	if err := closeAnchor(ctx, p.api); err != nil {
		return nil, err
	}
	began := time.Now()
	p.history = history.New(func() []provider.Call {
		calls, err := p.env.Provider.Calls.Calls(ctx)
		p.unread = cmp.Or(p.unread, err)
		return calls
	})
	if log := p.env.Provider.Requests; log != nil {
		p.history.FollowRequests(func() []provider.Request {
			requests, err := log.Requests(ctx)
			p.unread = cmp.Or(p.unread, err)
			return requests
		})
	}
	p.history.AddMark(history.Mark{At: began, Kind: history.Began, Text: "case", Settings: &p.env.Settings})
	recording, err := recorder.Start(ctx, p.api, recorder.Scope{}, p.history)
	if err != nil {
		return nil, err
	}
	if err = p.play(ctx, c, events); err == nil || errors.Is(err, errChurning) {
		err = p.observe(ctx)
	}
	p.mark(history.Mark{Kind: history.Ended})
	var findings []invariant.Finding
	if err = cmp.Or(err, recording.Stop()); err == nil {
		evidence := invariant.Evidence{History: p.history, Observations: p.observations, ExpectsQuiet: true}
		if c.Cloud == nil && !c.Has("sawhorse.test/offering-overrides") { // or the provider does not know what is sold
			evidence.Offerings = p.env.Provider.Offerings
		}
		findings, err = judge(ctx, p.env, evidence, log)
	}
	return findings, errors.Join(err, p.unread, save(p.history, p.env.Dir))
}

func (p *player) play(ctx context.Context, c cases.Case, events []scenario.Event) error {
	if err := p.create(ctx, c.Objects); err != nil {
		return err
	}
	if err := scenario.Play(ctx, p, events, 0); err != nil {
		return err
	}
	if err := p.liftFaults(ctx); err != nil {
		return err
	}
	if err := p.pass(ctx, invariant.Patience); err != nil {
		return err
	}
	// That a node lingers shows only once the others have had their turn.
	if left := time.Until(invariant.StillSince(p.history, time.Now()).Add(invariant.Patience)); left <= longestExtension {
		if err := p.pass(ctx, left); err != nil {
			return err
		}
	}
	if !c.RestartAtRest || !invariant.AtRest(p.history, time.Now()) {
		return nil
	}
	p.mark(history.Mark{Kind: history.Step, Text: "restarting Karpenter at rest"})
	for _, step := range []func(context.Context) error{p.observe, p.KillController, p.StartController} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return p.pass(ctx, invariant.Rest)
}

// create makes the objects in any order: a controller tries again if what its pods need is not there yet.
func (p *player) create(ctx context.Context, objects []cases.Object) error {
	namespaces, others := lo.FilterReject(objects, func(o cases.Object, _ int) bool { return o.GetKind() == "Namespace" })
	workloads, others := lo.FilterReject(others, func(o cases.Object, _ int) bool { return cases.RunsPods(o) })
	p.mark(history.Mark{Kind: history.Step, Text: "creating the objects"})
	for _, o := range slices.Concat(namespaces, others) {
		if err := p.send(ctx, o); err != nil {
			return err
		}
	}
	if err := p.pass(ctx, poolsTake); err != nil {
		return err
	}
	p.zero = time.Now()
	for _, o := range workloads {
		if err := p.send(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// liftFaults lets each Fault last as long as it asks for.
func (p *player) liftFaults(ctx context.Context) error {
	var faults fault.FaultList
	if err := p.api.List(ctx, &faults); err != nil || len(faults.Items) == 0 {
		return err
	}
	left := lo.Max(lo.Map(faults.Items, func(f fault.Fault, _ int) time.Duration {
		if f.Spec.Duration.Duration == 0 {
			return endlessFaults
		}
		return time.Until(f.CreationTimestamp.Add(f.Spec.Duration.Duration))
	}))
	if err := p.pass(ctx, min(left, longestFaults)); err != nil {
		return err
	}
	p.mark(history.Mark{Kind: history.Step, Text: "lifting the faults"})
	return p.api.DeleteAllOf(ctx, &fault.Fault{})
}

// pass lets time go by, and shows the judges the cluster now and then.
func (p *player) pass(ctx context.Context, span time.Duration) error {
	const interval, observeEvery = 30 * time.Second, 2 * time.Minute
	for until := time.Now().Add(span); time.Until(until) > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(time.Until(until), interval)):
		}
		if churning(p.history) {
			return errChurning
		}
		if last := lo.Latest(p.zero, lo.LastOrEmpty(p.observations).At); !p.zero.IsZero() && time.Since(last) >= observeEvery && time.Until(until) > interval {
			if err := p.observe(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *player) observe(ctx context.Context) error {
	metrics := p.env.Provider.Controller.Metrics
	if p.down {
		metrics = nil
	}
	observation, err := invariant.Observe(ctx, p.api, metrics, time.Now)
	p.observations = append(p.observations, observation)
	return err
}

func (p *player) mark(mark history.Mark) {
	mark.At = time.Now()
	p.history.AddMark(mark)
}
