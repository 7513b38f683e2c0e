package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"
)

// makeVariable is set by the Makefile, so that a user of make is told a make command.
const makeVariable = "SAWHORSE_MAKE"

// rerun gives the command that runs one spec alone, with the flags that could change its verdict.
func rerun(flags *pflag.FlagSet, key string, seed int64) string {
	byMake := os.Getenv(makeVariable) != ""
	words := []string{shellescape.Quote(os.Args[0]), "run"}
	if byMake {
		words = []string{"make", "e2e"}
	}
	add := func(flag, value string) {
		name := "--" + flag
		if byMake {
			name = variableOf(flag)
		}
		words = append(words, name+"="+shellescape.Quote(value))
	}

	add("focus", "^"+regexp.QuoteMeta(key)+"$")
	flags.Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"suite", "focus", "labels", "shard", "repeat", "procs", "artifacts", "seed"}, f.Name) {
			add(f.Name, f.Value.String())
		}
	})
	add("seed", fmt.Sprint(seed))
	return strings.Join(words, " ")
}

// variableOf is the Makefile's name for a flag.
func variableOf(flag string) string { return strings.ToUpper(strings.ReplaceAll(flag, "-", "_")) }
