// Package kind runs Karpenter and the fake cloud as Deployments on Kind clusters, in real time.
package kind

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	kindconfig "github.com/karpenter-sawhorse/sawhorse/kind-config"
)

// FactoryOptions are what the clusters of one run have in common.
type FactoryOptions struct {
	// Build says which Karpenter to run, and where to tell of progress.
	Build build.Options
	// NodeImage is an image such as DefaultNodeImage.
	NodeImage string
	// Clusters is how many will be started. With none, no existing cluster is looked at.
	Clusters int
	// Keep leaves the clusters running when they are closed, for the next run to reuse.
	Keep bool
}

// Factory starts the clusters of one run.
type Factory struct {
	keep      bool
	progress  io.Writer
	nodeImage string
	config    *v1alpha4.Cluster
	// configHash differs between clusters of which one cannot be reused as the other.
	configHash string
	binaries   build.Binaries
	image      v1.Image
	imageTag   name.Tag
	owner      owner

	// reserved are the names that no cluster has taken yet.
	reserved chan *claim
}

// NewFactory checks Docker, pulls the node image, reserves the clusters' names, deletes what earlier runs left
// under other names, and builds Sawhorse's image. After it nothing needs the network.
func NewFactory(ctx context.Context, opts FactoryOptions) (_ *Factory, err error) {
	f := &Factory{
		keep:      opts.Keep,
		progress:  cmp.Or(opts.Build.Progress, io.Discard),
		nodeImage: opts.NodeImage,
		reserved:  make(chan *claim, opts.Clusters),
	}
	defer func() {
		for err != nil && len(f.reserved) > 0 {
			(<-f.reserved).release()
		}
	}()
	arch, err := engineArch(ctx)
	if err != nil {
		return nil, err
	}
	nodeImageID, err := ensureNodeImage(ctx, f.nodeImage, f.progress)
	if err != nil {
		return nil, err
	}
	f.configHash = fmt.Sprintf("%x", sha256.Sum256([]byte(nodeImageID+kindconfig.Cluster)))

	if f.owner, err = newOwner(); err != nil {
		return nil, err
	}
	if f.config, err = markedConfig(f.owner.mark); err != nil {
		return nil, err
	}
	if err := f.reserve(ctx); err != nil {
		return nil, err
	}

	if f.binaries, err = build.ForImage(ctx, opts.Build, arch); err != nil {
		return nil, err
	}
	f.imageTag, f.image, err = buildImage(arch, map[string]string{"controller": f.binaries.Controller, "cloud": f.binaries.Cloud})
	return f, err
}

// Sweep deletes the clusters whose process was killed, and spares those that were kept.
func Sweep(ctx context.Context, progress io.Writer) error {
	o, err := newOwner()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	return o.removeIdle(ctx, true, progress)
}

func (f *Factory) reserve(ctx context.Context) error {
	if cap(f.reserved) == 0 {
		return nil
	}
	for range cap(f.reserved) {
		c, err := f.owner.claimNext(ctx, f.progress)
		if err != nil {
			return err
		}
		f.reserved <- c
	}
	return f.owner.removeIdle(ctx, f.keep, f.progress)
}

// claim takes a reserved name or, for a cluster that replaces another, the first that is free.
func (f *Factory) claim(ctx context.Context) (*claim, error) {
	select {
	case c := <-f.reserved:
		return c, nil
	default:
		return f.owner.claimNext(ctx, f.progress)
	}
}

// Karpenter says which Karpenter the clusters run.
func (f *Factory) Karpenter() build.Karpenter { return f.binaries.Karpenter }
