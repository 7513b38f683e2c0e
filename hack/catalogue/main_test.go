package main

import (
	"os"
	"testing"

	"github.com/karpenter-sawhorse/sawhorse/internal/runner/catalogue"
)

func TestTheCatalogueIsUpToDate(t *testing.T) {
	if text, err := os.ReadFile("../../" + page); err != nil || string(text) != catalogue.Markdown(catalogue.All(0)) {
		t.Errorf("%s does not match the suites; run make generate", page)
	}
}
