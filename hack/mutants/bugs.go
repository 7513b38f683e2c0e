package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/samber/lo"
)

type bug struct {
	name, wrong, patch string
	// specs are the ids, or ids with variants, that should catch it.
	specs []string
}

var heading = regexp.MustCompile(`^# (.+); caught by (.+?)\r?\n`)

func selectBugs(dir, selection string) ([]bug, error) {
	wanted, err := regexp.Compile(selection)
	if err != nil {
		return nil, fmt.Errorf("the selection of bugs is no regular expression: %w", err)
	}
	var bugs []bug
	for _, file := range lo.Must(filepath.Glob(filepath.Join(dir, "*.patch"))) {
		name := strings.TrimSuffix(filepath.Base(file), ".patch")
		if !wanted.MatchString(name) {
			continue
		}
		patch, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		parts := heading.FindStringSubmatch(string(patch))
		if parts == nil {
			return nil, fmt.Errorf(`%s must begin with "# what is wrong; caught by spec, spec"`, file)
		}
		bugs = append(bugs, bug{name: name, wrong: parts[1], patch: string(patch), specs: strings.Split(parts[2], ", ")})
	}
	if len(bugs) == 0 {
		return nil, fmt.Errorf("no bug's name matches %q; the names are those of the files in %s", selection, dir)
	}
	return bugs, nil
}
