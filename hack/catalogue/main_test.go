package main

import (
	"os"
	"testing"

	"github.com/karpenter-sawhorse/sawhorse/internal/catalogue"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

func TestTheCatalogueIsUpToDate(t *testing.T) {
	if text, err := os.ReadFile("../../" + page); err != nil || string(text) != catalogue.Markdown(suites.All()) {
		t.Errorf("%s does not match the suites; run make generate", page)
	}
}
