// Package abstain keeps a program that imports it, and that program's children, off a skipping clock that it has
// inherited.
//
// A program joins when net initializes. Go initializes packages in the order of their paths, each once its imports
// have been, so this one comes first for as long as it imports only os.
package abstain

import "os"

func init() { _ = os.Unsetenv("SAWHORSE_CLOCK") }
