package runner

import (
	"errors"
	"io"
	"math"
	"os"
)

// excerpt is the part of a growing log that is written during a spec.
type excerpt struct {
	log, copy string
	from      int64
}

func beginExcerpt(log, copyTo string) excerpt {
	e := excerpt{log: log, copy: copyTo}
	if info, err := os.Stat(log); err == nil {
		e.from = info.Size()
	}
	return e
}

func (e excerpt) save() error {
	if e.log == "" {
		return nil
	}
	log, err := os.Open(e.log)
	if err != nil {
		return err
	}
	defer log.Close()
	part, err := os.Create(e.copy)
	if err != nil {
		return err
	}
	_, err = io.Copy(part, io.NewSectionReader(log, e.from, math.MaxInt64-e.from))
	return errors.Join(err, part.Close())
}
