// Package scratch makes private directories that last no longer than their process. One that is left behind, as
// after kill -9, is removed when the next is made.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	prefix = "sawhorse-"
	// marker tells our directories from others with the same prefix. It is written once the directory is locked.
	marker = ".sawhorse-scratch"
	// longestParent leaves room for a socket in the directory, whose whole path may have about 100 bytes.
	longestParent = 60
)

// Dir is a directory that only its owner can enter.
type Dir struct {
	path   string
	unlock func()
}

// New makes a temporary directory whose path is short enough to hold Unix sockets.
func New() (*Dir, error) { return NewIn(shortParent()) }

// Sweep removes the directories of New that were left behind, without making another.
func Sweep() { sweep(shortParent()) }

func shortParent() string {
	if parent := os.TempDir(); len(parent) <= longestParent && filepath.IsAbs(parent) {
		return parent
	}
	return "/tmp"
}

// NewIn makes a directory in parent.
func NewIn(parent string) (*Dir, error) {
	sweep(parent)
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, fmt.Errorf("making a private directory: %w", err)
	}
	unlock, err := lock(path)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), os.Remove(path))
	}
	dir := &Dir{path: path, unlock: unlock}
	if err := os.WriteFile(dir.Path(marker), nil, 0o600); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return dir, nil
}

// Path is the directory, or the named file in it.
func (d *Dir) Path(name ...string) string {
	return filepath.Join(d.path, filepath.Join(name...))
}

// Remove deletes the directory and all that is in it.
func (d *Dir) Remove() error {
	defer d.unlock()
	return os.RemoveAll(d.path)
}

// lock holds a bare descriptor, since an os.File would unlock once it became garbage.
func lock(path string) (unlock func(), err error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	unlock = sync.OnceFunc(func() { _ = syscall.Close(fd) })
	if err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// sweep is a courtesy, so it leaves what it cannot remove.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if _, err := os.Stat(filepath.Join(path, marker)); err != nil {
			continue
		}
		if unlock, err := lock(path); err == nil {
			_ = os.RemoveAll(path)
			unlock()
		}
	}
}
