// Package calllog writes the provider's calls into the controller's log, and finds them there again.
package calllog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

const message = "provider call"

// line has the keys of Karpenter's own lines, so that whatever reads those can read it too.
type line struct {
	Level   string        `json:"level"`
	Time    string        `json:"time"`
	Message string        `json:"message"`
	Call    provider.Call `json:"call"`
}

// Write appends a call to a log. It goes around the logger, which samples lines and can be turned down.
func Write(log io.Writer, call provider.Call) error {
	return json.NewEncoder(log).Encode(line{
		Level: "INFO", Time: call.At.UTC().Format("2006-01-02T15:04:05.000Z"), Message: message, Call: call,
	})
}

// Reader follows a log file. It implements provider.CallLog.
type Reader struct {
	path string

	mu     sync.Mutex
	offset int64
	calls  []provider.Call
}

// Follow returns a Reader of what is appended to a file from now on. The file need not exist yet.
func Follow(path string) (*Reader, error) {
	reader := &Reader{path: path}
	if info, err := os.Stat(path); err == nil {
		reader.offset = info.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("opening the controller's log: %w", err)
	}
	return reader, nil
}

// Calls returns the calls so far, oldest first.
func (r *Reader) Calls(context.Context) ([]provider.Call, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	text, err := r.unread()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the controller's log: %w", err)
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	r.offset += int64(len(text))
	for raw := range bytes.Lines(text) {
		var parsed line
		if bytes.Contains(raw, []byte(message)) && json.Unmarshal(raw, &parsed) == nil && parsed.Message == message {
			r.calls = append(r.calls, parsed.Call)
		}
	}
	slices.SortStableFunc(r.calls, func(a, b provider.Call) int { return a.At.Compare(b.At) })
	return slices.Clone(r.calls), nil
}

func (r *Reader) unread() ([]byte, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, r.offset, math.MaxInt64))
}
