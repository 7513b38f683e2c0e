package recorder

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Stream is a Sink that writes each change as a line of a history's file, and so needs no memory for them.
type Stream struct{ To *os.File }

// Add implements Sink. A file takes one write at a time, so lines stay whole.
func (s *Stream) Add(at time.Time, object client.Object, gone bool) error {
	return history.WriteChange(s.To, at, object, gone)
}

// Complete returns a history with the changes that a Stream has so far written to a file, added to the marks and
// calls of another.
func Complete(begun *history.History, path string) (*history.History, error) {
	lines, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading what the cloud recorded: %w", err)
	}
	var start bytes.Buffer
	if err := begun.Write(&start); err != nil {
		return nil, err
	}
	whole := lines[:bytes.LastIndexByte(lines, '\n')+1]
	return history.Read(io.MultiReader(&start, bytes.NewReader(whole)))
}
