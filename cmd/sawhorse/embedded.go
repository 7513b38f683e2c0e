package main

import (
	"context"
	"io"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

// embedded compiles what the embedded cluster needs.
func (f *clusterFlags) embedded(ctx context.Context, realTime, keep bool, out io.Writer) (runner.Backend, error) {
	binaries, err := build.Local(ctx, build.Options{Karpenter: f.karpenter, Progress: out})
	return runner.Backend{
		Karpenter: binaries.Karpenter.String(),
		Worker:    binaries.Worker,
		Start: func(ctx context.Context, launch runner.Launch) (cluster.Cluster, error) {
			return embedded.Start(ctx, embedded.Options{
				Binaries: binaries, Dir: launch.Dir, RealTime: realTime, Settings: launch.Settings, NoOpenAPI: !keep,
			})
		},
	}, err
}
