package main

import (
	"os"
	"strings"
)

// pathFlag is a path in which ~ is the home directory. No shell expands that in --flag=~/dir, nor zsh in NAME=~/dir.
type pathFlag string

func (p *pathFlag) Set(path string) error {
	if strings.HasPrefix(path+"/", "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		path = home + path[1:]
	}
	*p = pathFlag(path)
	return nil
}

func (p *pathFlag) String() string { return string(*p) }

func (p *pathFlag) Type() string { return "path" }
