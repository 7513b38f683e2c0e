// Package toolchain makes and runs a copy of the user's Go toolchain whose programs can join the skipping clock.
//
// Everything is compiled with it and with one set of flags, since every other set would compile Kubernetes again.
// The package imports only the standard library, so that it can report progress from the first second of a cold build.
package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	// Tested is the Go release that the clock's patch is tested with.
	Tested = "go1.27.3"
	// oldest is the first release that compiles Karpenter.
	oldest = "go1.26.11"

	buildFlags = "-trimpath -buildvcs=false -gcflags=all=-dwarf=false"
	remedy     = "set GOTOOLCHAIN=" + Tested + ", and Go fetches that release itself"
)

// Toolchain is a patched Go installation in the cache directory.
type Toolchain struct {
	root  string
	flags string
}

// CacheDir is where Sawhorse keeps what it compiles: $SAWHORSE_CACHE, or "sawhorse" in the user's cache directory.
func CacheDir() (string, error) {
	if dir := os.Getenv("SAWHORSE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory (%w); set SAWHORSE_CACHE", err)
	}
	return filepath.Join(dir, "sawhorse"), nil
}

// installation is what `go env` says of the go command on the PATH.
type installation struct {
	GOROOT, GOVERSION, GOTOOLCHAIN, GOFLAGS, GOHOSTOS, GOHOSTARCH string
}

func (i installation) tooOld() bool { return version.Compare(i.GOVERSION, oldest) < 0 }

// Find returns the patched copy of the go command on the PATH, and makes it on first use.
func Find(ctx context.Context) (Toolchain, error) {
	installed, err := choose(ctx)
	if err != nil {
		return Toolchain{}, err
	}
	flags := installed.GOFLAGS
	if !strings.Contains(flags, buildFlags) {
		flags = strings.TrimSpace(flags + " " + buildFlags)
	}
	cache, err := CacheDir()
	if err != nil {
		return Toolchain{}, err
	}
	name := fmt.Sprintf("%s-%s-%s-%s", installed.GOVERSION, installed.GOHOSTOS, installed.GOHOSTARCH, patchID())
	if filepath.Base(installed.GOROOT) == name { // already running under the copy, as tests do
		return Toolchain{root: installed.GOROOT, flags: flags}, nil
	}
	root := filepath.Join(cache, "toolchains", name)
	if _, err := os.Stat(root); err != nil {
		if err := copyPatched(installed.GOROOT, root); err != nil {
			return Toolchain{}, fmt.Errorf("preparing %s for the skipping clock: %w", installed.GOVERSION, err)
		}
	}
	return Toolchain{root: root, flags: flags}, nil
}

// choose prefers the tested release, as the Makefile does, if the user leaves the choice to Go and Go can fetch it.
// Go's images set GOTOOLCHAIN=local, so that stands only for a release that is new enough.
func choose(ctx context.Context) (installation, error) {
	installed, err := inspect(ctx)
	if err != nil {
		return installation{}, err
	}
	if installed.GOTOOLCHAIN == "auto" && installed.GOVERSION != Tested || installed.GOTOOLCHAIN == "local" && installed.tooOld() {
		if tested, err := inspect(ctx, "GOTOOLCHAIN="+Tested); err == nil {
			installed = tested
		}
	}
	if installed.tooOld() {
		return installation{}, fmt.Errorf("%s is too old: Karpenter needs %s or later; %s", installed.GOVERSION, oldest, remedy)
	}
	return installed, nil
}

func inspect(ctx context.Context, settings ...string) (installation, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOROOT", "GOVERSION", "GOTOOLCHAIN", "GOFLAGS", "GOHOSTOS", "GOHOSTARCH")
	cmd.Env, cmd.Stderr = append(cmd.Environ(), settings...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return installation{}, fmt.Errorf("cannot run the go command: %w %s\nInstall Go from https://go.dev/dl/ and %s",
			err, bytes.TrimSpace(stderr.Bytes()), remedy)
	}
	var installed installation
	if err := json.Unmarshal(out, &installed); err != nil {
		return installation{}, fmt.Errorf("reading the output of go env: %w", err)
	}
	installed.GOVERSION, _, _ = strings.Cut(installed.GOVERSION, " ")
	return installed, nil
}

// ID differs between toolchains that compile different programs.
func (t Toolchain) ID() string { return filepath.Base(t.root) }

// Root is its GOROOT.
func (t Toolchain) Root() string { return t.root }

// Env is the settings under which any go command is this toolchain. Append it to os.Environ().
func (t Toolchain) Env() []string { return append(t.env(t.flags), "GOWORK=off", "CGO_ENABLED=0") }

func (t Toolchain) env(flags string) []string {
	return []string{
		"GOROOT=" + t.root,
		"PATH=" + filepath.Join(t.root, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"GOTOOLCHAIN=local",
		"GOFLAGS=" + flags,
	}
}

// Go returns a go command to be run in dir.
func (t Toolchain) Go(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(t.root, "bin", "go"), args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), t.Env()...)
	return cmd
}
