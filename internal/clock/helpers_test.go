package clock_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

// timeout bounds, in real time, what takes milliseconds on a machine that is not overloaded.
const timeout = 2 * time.Minute

var memberProgram string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "clock-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	memberProgram = filepath.Join(dir, "member")
	if err := compile(memberProgram, "./testdata/member"); err != nil {
		panic(err)
	}
	m.Run()
}

func compile(output, pkg string, env ...string) error {
	tools, err := toolchain.Find(context.Background())
	if err != nil {
		return err
	}
	return tools.Build(context.Background(), toolchain.Build{What: pkg, Output: output, Packages: []string{pkg}, Env: env}, io.Discard)
}

type fixture struct {
	*WithT
	t     *testing.T
	ctx   context.Context
	clock *clock.Clock
	env   []string
	cores proc.Cores
}

func start(t *testing.T, opts clock.Options) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	f := &fixture{WithT: NewWithT(t), t: t, ctx: ctx, cores: opts.Cores}
	f.SetDefaultEventuallyTimeout(timeout)
	var err error
	f.clock, err = clock.Start(opts)
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { f.Expect(f.clock.Close()).To(Succeed()) })
	f.env = []string{f.clock.Env()}
	return f
}

// freeAndConfined runs a test twice, since a clock that is confined to a core waits for answers in another way.
func freeAndConfined(t *testing.T, opts clock.Options, test func(f *fixture)) {
	t.Run("free", func(t *testing.T) { test(start(t, opts)) })
	t.Run("confined", func(t *testing.T) {
		opts.Cores = proc.Cores{lo.FirstOrEmpty(proc.AllowedCores())}
		test(start(t, opts))
	})
}

type member struct {
	*proc.Process
	log string
}

func (m member) output() (string, error) {
	text, err := os.ReadFile(m.log)
	return string(text), err
}

func (f *fixture) spawn(env []string, program string, args ...string) member {
	log := filepath.Join(f.t.TempDir(), "log")
	started, err := proc.Start(proc.Spec{Name: program, Path: program, Args: args, Env: env, Log: log, Cores: f.cores, TimerSlack: time.Millisecond})
	f.Expect(err).NotTo(HaveOccurred())
	f.t.Cleanup(started.Kill)
	return member{started, log}
}

func (f *fixture) joinProgram(program string, args ...string) member {
	m := f.spawn(f.env, program, args...)
	f.Expect(f.clock.AwaitJoin(f.ctx, m.PID())).To(Succeed(), m.Tail)
	return m
}

func (f *fixture) join(args ...string) member { return f.joinProgram(memberProgram, args...) }

// finish follows a member to its end, and returns the numbers that it printed.
func (f *fixture) finish(m member) (numbers [3]int64) {
	f.t.Helper()
	f.clock.Follow(m.PID())
	f.Eventually(m.Done()).WithTimeout(5 * timeout).Should(BeClosed())
	f.Expect(m.Wait()).To(Succeed(), m.Tail)
	text, _ := m.output()
	n, _ := fmt.Sscan(text, &numbers[0], &numbers[1], &numbers[2])
	f.Expect(n).To(BeNumerically(">=", 2), text)
	return numbers
}
