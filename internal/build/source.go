package build

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"
)

const ownModule = "github.com/karpenter-sawhorse/sawhorse"

// findSource returns the directory of Sawhorse's module: the checkout around the working directory or else around
// this program, or failing those the version that this program was installed from.
func (b *builder) findSource(ctx context.Context) (string, error) {
	for _, start := range []func() (string, error){os.Getwd, os.Executable} {
		if path, err := start(); err == nil {
			if checkout, ok := checkoutAround(path); ok {
				return checkout, nil
			}
		}
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Path != ownModule || info.Main.Sum == "" { // only go install PACKAGE@VERSION records a sum
		return "", errors.New("cannot find Sawhorse's source, from which a run is compiled; run sawhorse inside its checkout")
	}
	installed, err := b.module(ctx, b.pinned.Path(), "mod", "download", "-json", ownModule+"@"+info.Main.Version)
	return installed.Dir, err
}

func checkoutAround(path string) (string, bool) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for ; modulePath(path) != ownModule; path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return "", false
		}
	}
	return path, true
}

// modulePath is the name of the module whose root is dir, or empty.
func modulePath(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return modfile.ModulePath(text)
}

// module is what the go command says of a module.
type module struct {
	Path, Dir, Version, Error string
	Main                      bool
	Replace                   *module
}

// module runs a go command that describes one module in JSON.
func (b *builder) module(ctx context.Context, dir string, args ...string) (module, error) {
	var stderr bytes.Buffer
	cmd := b.tools.Go(ctx, dir, args...)
	cmd.Stderr = &stderr
	out, runErr := cmd.Output()
	var described module
	if err := json.Unmarshal(out, &described); runErr != nil || err != nil {
		return module{}, fmt.Errorf("go %s: %w\n%s%s", strings.Join(args, " "), cmp.Or(runErr, err), &stderr, described.Error)
	}
	return described, nil
}
