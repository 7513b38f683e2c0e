package kind

import (
	"bufio"
	"errors"
	"io"
	"sync"
)

// podLog copies the log of one run of a container. The kubelet can resume a log only by the second, so every
// stream starts at the first line, and lines are told apart by their number. Streams may overlap.
type podLog struct {
	to io.Writer

	mu     sync.Mutex
	copied int
}

// copyFrom writes the stream's lines that are new. It drops an unfinished last line, which is either
// cut off, and whole in the next stream, or an error message of the kubelet's.
func (l *podLog) copyFrom(stream io.Reader) error {
	lines := bufio.NewReader(stream)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = l.write(number, line)
		}
		if err != nil {
			return err
		}
	}
}

func (l *podLog) write(number int, line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number <= l.copied {
		return nil
	}
	l.copied = number
	_, err := l.to.Write(line)
	return err
}
