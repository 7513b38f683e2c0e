package toolchain

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// testDefaults are flags of go test. Its usual timeout of 10 minutes would pass in seconds, and its cache of results
// knows nothing of a cluster.
const testDefaults = "-timeout=24h -count=1"

// UserEnv is Env for a user's own go commands, under which every test can join the clock. It leaves their workspace
// alone, and cgo too if they have set CGO_ENABLED. It writes to dir, which must outlast those commands.
func (t Toolchain) UserEnv(dir string) ([]string, error) {
	// Only a program that imports net joins, and every test imports testdeps.
	source, overlay := filepath.Join(dir, "join.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{
		"Replace": {filepath.Join(t.root, "src/testing/internal/testdeps/join.go"): source},
	})
	if err := errors.Join(
		err, os.WriteFile(overlay, replacements, 0o600), os.WriteFile(source, []byte(`package testdeps; import _ "net"`), 0o600),
	); err != nil {
		return nil, err
	}
	flags := fmt.Sprintf(`"-overlay=%s" %s %s`, overlay, testDefaults, t.flags)
	return append(t.env(flags), "CGO_ENABLED="+cmp.Or(os.Getenv("CGO_ENABLED"), "0")), nil
}
