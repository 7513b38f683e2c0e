package kind

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

var (
	// Kind hands the user's proxy settings to its nodes, and they show in `docker inspect`.
	urlUser = regexp.MustCompile(`(://|(?i:_proxy=))[^/\s"]+@`)
	// kubeadm's token lets a node join.
	bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
)

func redact(text []byte) []byte {
	return bootstrapToken.ReplaceAll(urlUser.ReplaceAll(text, []byte("${1}REDACTED@")), []byte("REDACTED"))
}

// exportLogs saves what `kind export logs` does, without credentials.
func (c *claim) exportLogs(ctx context.Context, dir string) error {
	if maker, err := c.origin(ctx); maker != ours {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- explain(newKind().CollectLogs(c.name, dir)) }()
	select {
	case err := <-done:
		return errors.Join(err, redactFiles(dir))
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), os.RemoveAll(dir))
	}
}

func redactFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if clean := redact(text); !bytes.Equal(clean, text) {
			return os.WriteFile(path, clean, 0o600)
		}
		return nil
	})
}
