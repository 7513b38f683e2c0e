// Command catalogue writes docs/specs.md. Run it from the top of the repository, as make generate does.
package main

import (
	"log"
	"os"

	"github.com/karpenter-sawhorse/sawhorse/internal/runner/catalogue"
)

const page = "docs/specs.md"

func main() {
	if err := os.WriteFile(page, []byte(catalogue.Markdown(catalogue.All(0))), 0o644); err != nil {
		log.Fatal(err)
	}
}
