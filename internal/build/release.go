package build

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
)

// release is set by the linker in the launcher of an archive, to its version.
var release string

// shippedDir lies beside the launcher of an archive, and holds what others compile.
const shippedDir = "libexec"

// Version is Sawhorse's own: that of its archive, or that which go install fetched, or "(devel)".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

// files gives each of the paths the name that it has in shippedDir.
func (b *Binaries) files() map[string]*string {
	return map[string]*string{
		"controlplane": &b.ControlPlane, "controller": &b.Controller, "cloud": &b.Cloud, "worker": &b.Worker,
		"crds": &b.CRDs,
	}
}

func shipped() (Binaries, error) {
	launcher, err := os.Executable()
	if err != nil {
		return Binaries{}, err
	}
	return shippedWith(launcher)
}

func shippedWith(launcher string) (found Binaries, err error) {
	if launcher, err = filepath.EvalSymlinks(launcher); err != nil {
		return Binaries{}, fmt.Errorf("finding this program's directory: %w", err)
	}
	for name, path := range found.files() {
		*path = filepath.Join(filepath.Dir(launcher), shippedDir, name)
		if _, err := os.Stat(*path); err != nil {
			return Binaries{}, fmt.Errorf("a part of this release is missing: %w\n"+
				"Unpack the whole archive, leave sawhorse beside %s, and put a symbolic link to it on your PATH", err, shippedDir)
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == karpenterModule {
				found.Karpenter.Version = dependency.Version
			}
		}
	}
	return found, nil
}
