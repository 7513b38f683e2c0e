package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// observation is a run, and what its processes were seen to use.
type observation struct {
	report.Report
	// firstSpec is from the command to the start of the first worker.
	firstSpec time.Duration
	// peakBytes is the most resident memory of all processes together. Pages that they share count for each.
	peakBytes int
	processes map[int]use
}

type use struct {
	pid        int
	name       string
	cpuSeconds float64
	peakBytes  int
}

func observe(ctx context.Context, dir string, args ...string) (observation, error) {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, "bin/sawhorse", append([]string{"run", "--artifacts", dir}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return observation{}, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	o := observation{processes: map[int]use{}}
	for ticks := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ticks:
			if err := o.sample(cmd.Process.Pid, time.Since(began)); err != nil {
				_ = cmd.Process.Kill()
				return o, fmt.Errorf("reading /proc, which only Linux has: %w", err)
			}
		case err := <-ended:
			if err != nil {
				return o, fmt.Errorf("%s: %w\n%s", cmd, err, &output)
			}
			o.Report, err = report.Read(dir)
			return o, err
		}
	}
}

// sample looks at the launcher and its children.
func (o *observation) sample(launcher int, elapsed time.Duration) error {
	all, err := procfs.AllProcs()
	total := 0
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil || (stat.PID != launcher && stat.PPID != launcher) {
			continue
		}
		words, _ := process.CmdLine()
		if len(words) == 0 { // it has just ended
			continue
		}
		name := filepath.Base(words[0])
		if name == "controlplane" {
			name = lo.NthOrEmpty(words, 1)
		}
		if name == "worker" && o.firstSpec == 0 {
			o.firstSpec = elapsed
		}
		total += stat.ResidentMemory()
		o.processes[stat.PID] = use{stat.PID, name, stat.CPUTime(), max(o.processes[stat.PID].peakBytes, stat.ResidentMemory())}
	}
	o.peakBytes = max(o.peakBytes, total)
	return err
}
