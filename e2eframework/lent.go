package e2eframework

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// lent is the cluster while a spec runs on it. Closing it only gives the controller its settings back.
type lent struct {
	provider.Controller
	owner *Cluster
	// restarted is set once the controller may not be as it was found.
	restarted bool
}

func (c *Cluster) lend(ctx context.Context, request cluster.Request) (cluster.Cluster, error) {
	l := &lent{Controller: c.controller, owner: c}
	if sameSettings(*c.record.Settings, request.Settings) {
		return l, nil
	}
	if err := l.Start(ctx, request.Settings); err != nil {
		return nil, errors.Join(err, l.Close(ctx))
	}
	return l, nil
}

func (l *lent) Kill(ctx context.Context) error {
	l.restarted = true
	return l.Controller.Kill(ctx)
}

func (l *lent) Start(ctx context.Context, settings provider.Settings) error {
	l.restarted = true
	return l.Controller.Start(ctx, settings)
}

func (l *lent) Close(ctx context.Context) error {
	if !l.restarted {
		return nil
	}
	return l.Controller.Start(ctx, *l.owner.record.Settings)
}

func (l *lent) Kubeconfig() string    { return l.owner.record.Kubeconfig }
func (l *lent) ControllerLog() string { return l.owner.controllerLog() }
func (l *lent) CloudLog() string      { return filepath.Join(l.owner.record.Logs, artifacts.CloudLog) }

// Broken never yields: Destroy, or sawhorse exec, names a component that died.
func (l *lent) Broken() <-chan error           { return nil }
func (l *lent) SaveLogs(context.Context) error { return nil }

func switchSettings(ctx context.Context, controller provider.Controller, from, to provider.Settings) error {
	if sameSettings(from, to) {
		return nil
	}
	return controller.Start(ctx, to)
}

// sameSettings goes through JSON, where an empty map is the same as none.
func sameSettings(a, b provider.Settings) bool {
	return string(lo.Must(json.Marshal(a))) == string(lo.Must(json.Marshal(b)))
}
