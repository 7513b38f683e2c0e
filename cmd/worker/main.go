// Command worker runs one spec. Package job describes how the runner calls it.
package main

import (
	"fmt"
	"os"

	_ "github.com/karpenter-sawhorse/sawhorse/internal/clock/rootlog" // sets the logger before the clock jumps
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/worker"
)

func main() {
	if err := worker.Do(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(2)
	}
}
