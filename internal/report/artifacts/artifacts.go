// Package artifacts looks after a run's directory of results. It lets one run in at a time, and lists what that run
// writes, so that the next replaces exactly that and a directory can be shared with the user's own files.
package artifacts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/samber/lo"
)

// DefaultName is the directory of a run that names none.
const DefaultName = "_artifacts"

// The files in the directory of a spec or a rehearsal.
const (
	ResultFile  = "result.json"
	HistoryFile = "history.jsonl"
	// SpecLog is the worker's output. ControllerLog and CloudLog are the parts of those logs written during the spec.
	SpecLog       = "spec.log"
	ControllerLog = "controller.log"
	CloudLog      = "cloud.log"
)

// listFile is the lock, and lists what is Sawhorse's, a path on each line. A path with a final slash is a whole
// directory that is still being written to; Release replaces it with the files in it.
const listFile = ".sawhorse-files"

var errInUse = errors.New("another run is writing there; wait for it, or choose another artifacts directory")

// Dir is an artifacts directory that this process has claimed. Names within it have slashes.
type Dir struct {
	shown, absolute string
	root            *os.Root
	lock            *flock.Flock

	mu    sync.Mutex
	owned []string
}

// Claim locks a directory, and removes the results of the run before. It fails, and removes nothing, if one of the
// files that the caller means to write is somebody else's. The empty name is DefaultName, or while other runs use that,
// the first free one of _artifacts-2, _artifacts-3 and so on.
func Claim(name string, files ...string) (*Dir, error) {
	if name != "" {
		return claim(name, files)
	}
	dir, err := claim(DefaultName, files)
	for n := 2; errors.Is(err, errInUse); n++ {
		dir, err = claim(fmt.Sprintf("%s-%d", DefaultName, n), files)
	}
	return dir, err
}

func claim(name string, files []string) (*Dir, error) {
	d := &Dir{shown: name}
	err := d.open()
	if err == nil {
		err = d.clear(files)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use %s for artifacts: %w", name, err), d.close())
	}
	return d, nil
}

// Replace writes one file among the results of an earlier run, and leaves the others as they are.
func Replace(name, file string, data []byte) error {
	d := &Dir{shown: name}
	if err := d.open(); err != nil {
		return errors.Join(fmt.Errorf("cannot write to %s: %w", name, err), d.close())
	}
	d.owned = lo.Union(d.owned, []string{file})
	return errors.Join(d.save(), d.WriteFile(file, data), d.close())
}

// open takes the lock, and reads what the run before has listed.
func (d *Dir) open() (err error) {
	if d.absolute, err = filepath.Abs(d.shown); err != nil {
		return err
	}
	if err := os.MkdirAll(d.absolute, 0o755); err != nil {
		return err
	}
	if d.root, err = os.OpenRoot(d.absolute); err != nil {
		return err
	}
	d.lock = flock.New(d.Path(listFile), flock.SetPermissions(0o644))
	if locked, err := d.lock.TryLock(); !locked {
		return cmp.Or(err, errInUse)
	}
	text, err := d.root.ReadFile(listFile)
	d.owned = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	return err
}

func (d *Dir) clear(files []string) (err error) {
	for _, name := range files {
		if err := d.checkFree(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(d.owned) { // a directory is listed before its contents
		if tree, whole := strings.CutSuffix(name, "/"); whole {
			err = d.root.RemoveAll(tree)
		} else {
			err = d.root.Remove(name)
		}
		// ErrExist is a directory in which the user has put a file.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	d.owned = nil
	return d.save()
}

func (d *Dir) checkFree(name string) error {
	if _, err := d.root.Lstat(name); err == nil && !slices.Contains(d.owned, name) {
		return fmt.Errorf("it holds a %s that no run of Sawhorse wrote there; move that, or choose another directory", name)
	}
	return nil
}

func (d *Dir) save() error {
	return d.root.WriteFile(listFile, []byte(strings.Join(d.owned, "\n")+"\n"), 0o644)
}

// String is the directory as the user named it.
func (d *Dir) String() string { return d.shown }

// Path is the absolute path of a name.
func (d *Dir) Path(name string) string { return filepath.Join(d.absolute, filepath.FromSlash(name)) }

// WriteFile replaces a file in one step, so that a reader or a crash never finds half of it.
func (d *Dir) WriteFile(name string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	draft := name + ".sawhorse-draft"
	if !slices.Contains(d.owned, name) {
		if err := d.checkFree(name); err != nil {
			return fmt.Errorf("cannot write to %s: %w", d, err)
		}
		d.owned = append(d.owned, name, draft)
		if err := d.save(); err != nil {
			return err
		}
	}
	if err := d.root.WriteFile(draft, data, 0o644); err != nil {
		return err
	}
	return d.root.Rename(draft, name)
}

// Mkdir makes a new directory and returns its name: the one asked for, or if that is taken, name.2, name.3 and so on.
func (d *Dir) Mkdir(name string) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return "", err
	}
	made, err := name, d.root.Mkdir(name, 0o755)
	for n := 2; errors.Is(err, fs.ErrExist); n++ {
		made = fmt.Sprintf("%s.%d", name, n)
		err = d.root.Mkdir(made, 0o755)
	}
	if err != nil {
		return "", err
	}
	d.owned = append(d.owned, made+"/")
	return made, d.save()
}

// Release lists the files that were written, so that what the user adds to them later is kept, and unlocks.
func (d *Dir) Release() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var written []string
	for _, name := range d.owned {
		// What cannot be read is left off the list, and so is never removed.
		_ = fs.WalkDir(d.root.FS(), path.Clean(name), func(name string, _ fs.DirEntry, err error) error {
			if err == nil {
				written = append(written, name)
			}
			return nil
		})
	}
	d.owned = written
	return errors.Join(d.save(), d.close())
}

func (d *Dir) close() error {
	if d.root == nil {
		return nil
	}
	return errors.Join(d.root.Close(), d.lock.Close())
}
