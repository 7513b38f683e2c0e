package build

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// touch marks an entry of the cache as used.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// prune removes the entries of dir but for the few that were used last, and any that was used within grace and so may
// be in use now. It only saves space, so it leaves what it cannot remove.
func prune(dir string, keep int, grace time.Duration) {
	entries, _ := os.ReadDir(dir)
	var used []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			used = append(used, info)
		}
	}
	slices.SortFunc(used, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range used[min(keep, len(used)):] {
		if time.Since(info.ModTime()) > grace {
			// Renamed first, so that nobody finds half of it under its own name.
			doomed := filepath.Join(dir, "old-"+info.Name())
			if os.Rename(filepath.Join(dir, info.Name()), doomed) == nil {
				_ = os.RemoveAll(doomed)
			}
		}
	}
}
