package main

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/suites"
)

func TestEveryBugNamesSpecsThatExist(t *testing.T) {
	g := NewWithT(t)
	known := map[string]bool{}
	for _, spec := range suites.All() {
		known[spec.ID], known[spec.Key()] = true, true
	}
	bugs, err := selectBugs("bugs", "")
	g.Expect(err).NotTo(HaveOccurred())
	for _, b := range bugs {
		for _, spec := range b.specs {
			g.Expect(known[spec]).To(BeTrue(), "%s names %q", b.name, spec)
		}
	}
}

func TestABadSelectionSaysWhy(t *testing.T) {
	g := NewWithT(t)
	g.Expect(selectBugs("bugs", "(")).Error().To(MatchError(ContainSubstring("no regular expression")))
	g.Expect(selectBugs("bugs", "^absent$")).Error().To(MatchError(ContainSubstring("no bug's name matches")))
}
