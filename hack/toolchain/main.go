// Command toolchain lets the Makefile use the clock's Go toolchain, so that the launcher, tests, linters and runs
// share one build cache.
//
//	toolchain build OUTPUT PACKAGE   compile a program, with progress
//	toolchain run COMMAND [ARG...]   run a command with that toolchain as its go
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string) error {
	tools, err := toolchain.Find(ctx)
	switch {
	case err != nil:
		return err
	case len(args) == 3 && args[0] == "build":
		return tools.Build(ctx, toolchain.Build{What: filepath.Base(args[1]), Output: args[1], Packages: args[2:]}, os.Stderr)
	case len(args) > 1 && args[0] == "run":
		return become(args[1:], tools.Env())
	default:
		return errors.New("usage: toolchain build OUTPUT PACKAGE | toolchain run COMMAND [ARG...]")
	}
}

func become(command, settings []string) error {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, command, os.Environ())
}
