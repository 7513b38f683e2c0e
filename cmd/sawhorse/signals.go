package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoesWithin is how soon after a signal the same one may come again, from a make or sudo that passes it on.
const echoesWithin = 200 * time.Millisecond

// interruptible returns a context that the first Ctrl-C ends, and a channel that the second closes. The third
// kills the program, whose children then end by themselves.
func interruptible(ctx context.Context, out io.Writer) (_ context.Context, hurry <-chan struct{}) {
	surviveBrokenPipes()
	signals := stopSignals()
	ctx, cancel := context.WithCancel(ctx)
	second := make(chan struct{})
	go func() {
		<-signals
		first := time.Now()
		fmt.Fprintln(out, "\nStopping. Press Ctrl-C again to hurry.")
		cancel()
		for range signals {
			if time.Since(first) > echoesWithin {
				break
			}
		}
		signal.Stop(signals)
		close(second)
	}()
	return ctx, second
}

// surviveBrokenPipes is needed because Ctrl-C also ends the reader of a pipe, such as tee, and printing to that must
// not end the clean-up.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// stopSignals catches the signals that ask the program to end.
func stopSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}
