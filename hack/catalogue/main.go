// Command catalogue writes docs/specs.md. Run it from the top of the repository, as make generate does.
package main

import (
	"log"
	"os"

	"github.com/karpenter-sawhorse/sawhorse/internal/catalogue"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

const page = "docs/specs.md"

func main() {
	if err := os.WriteFile(page, []byte(catalogue.Markdown(suites.All())), 0o644); err != nil {
		log.Fatal(err)
	}
}
