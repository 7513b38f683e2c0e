// Package build compiles the programs that a run starts, with the clock's toolchain, into the cache directory.
package build

import (
	"context"
	"io"
	"path/filepath"
	"runtime"
)

// The programs, as packages of Sawhorse's module.
const (
	controllerPackage = "./kwok/cmd/controller"
	cloudPackage      = "./kwok/cmd/cloud"
	workerPackage     = "./internal/worker"
)

// Options say what to build.
type Options struct {
	// Karpenter is a checkout that supplies the controller and its CRDs. Empty means the version in Sawhorse's go.mod.
	Karpenter string
	// Progress is told how far a slow build is. It may be nil.
	Progress io.Writer
	// NoControlPlane and NoWorker leave out what the caller will not start.
	NoControlPlane, NoWorker bool
}

// Binaries are the paths of what was built. They stay as they are for as long as the calling process lives,
// whatever later builds do.
type Binaries struct {
	ControlPlane, Controller, Cloud, Worker string
	// CRDs is the directory that holds the CRDs of the Karpenter under test.
	CRDs string
	// AWSInstanceTypes is that Karpenter's file of AWS's instance types, in the format of its KWOK provider.
	AWSInstanceTypes string
	// Karpenter says which Karpenter that is.
	Karpenter Karpenter
}

// Local builds the programs for this machine.
func Local(ctx context.Context, opts Options) (Binaries, error) {
	return build(ctx, opts, platform{runtime.GOOS, runtime.GOARCH})
}

// ForImage builds the controller and the cloud as static programs for Linux on arch, such as "amd64".
func ForImage(ctx context.Context, opts Options, arch string) (Binaries, error) {
	opts.NoControlPlane, opts.NoWorker = true, true
	return build(ctx, opts, platform{"linux", arch})
}

func build(ctx context.Context, opts Options, target platform) (built Binaries, err error) {
	if opts.Karpenter != "" {
		if built.Karpenter, err = inspectKarpenter(ctx, opts.Karpenter); err != nil {
			return Binaries{}, err
		}
	}
	b, err := newBuilder(ctx, opts.Progress, target)
	if err != nil {
		return Binaries{}, err
	}
	defer func() {
		if err != nil {
			_ = b.pinned.Remove()
		}
	}()
	if err := b.programs(ctx, opts, &built); err != nil {
		return Binaries{}, err
	}
	if !opts.NoControlPlane {
		if built.ControlPlane, err = b.controlPlane(ctx); err != nil {
			return Binaries{}, err
		}
	}
	return built, nil
}

// programs builds those that come from Sawhorse's module.
func (b *builder) programs(ctx context.Context, opts Options, built *Binaries) error {
	source, err := b.findSource(ctx)
	if err != nil {
		return err
	}
	wanted := map[string]*string{cloudPackage: &built.Cloud}
	if !opts.NoWorker {
		wanted[workerPackage] = &built.Worker
	}
	// The user's Karpenter comes first, as the likeliest to fail.
	karpenterDir := built.Karpenter.Dir
	if karpenterDir != "" {
		built.Controller, err = b.controllerFrom(ctx, source, built.Karpenter)
	} else {
		wanted[controllerPackage] = &built.Controller
	}
	if err == nil {
		err = b.compileOwn(ctx, source, wanted)
	}
	if err != nil {
		return err
	}
	if karpenterDir == "" {
		released, err := b.module(ctx, source, "list", "-m", "-json", karpenterModule)
		if err != nil {
			return err
		}
		karpenterDir, built.Karpenter.Version = released.Dir, released.Version
	}
	built.AWSInstanceTypes = filepath.Join(karpenterDir, awsInstanceTypesFile)
	built.CRDs, err = b.pinCopy(filepath.Join(karpenterDir, crdDir))
	return err
}
