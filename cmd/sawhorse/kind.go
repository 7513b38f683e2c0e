package main

import (
	"cmp"
	"context"
	"io"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/kind"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

func (f *clusterFlags) nodeImage() string { return cmp.Or(f.kindNodeImage, kind.DefaultNodeImage) }

// kind fetches and compiles what so many Kind clusters need.
func (f *clusterFlags) kind(ctx context.Context, clusters int, keep bool, out io.Writer) (runner.Backend, error) {
	factory, err := kind.NewFactory(ctx, kind.FactoryOptions{
		Build: build.Options{Karpenter: f.karpenter, Progress: out}, NodeImage: f.nodeImage(), Clusters: clusters, Keep: keep,
	})
	if err != nil {
		return runner.Backend{}, err
	}
	local, err := build.Local(ctx, build.Options{Progress: out, NoControlPlane: true})
	return runner.Backend{
		Karpenter:     factory.Karpenter().String(),
		KindNodeImage: f.nodeImage(),
		Worker:        local.Worker,
		Start: func(ctx context.Context, launch runner.Launch) (cluster.Cluster, error) {
			return factory.Start(ctx, kind.Options{Dir: launch.Dir, Settings: launch.Settings})
		},
	}, err
}
