// Package ginkgo_test is a provider team's Ginkgo suite, with some of Sawhorse's specs beside its own.
// "make example" runs it on the fake cloud. On a real one, the provider file and the Injector would differ.
package ginkgo_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

var acme suites.Target

var _ = acme.Describe()

func TestAcme(t *testing.T) {
	var err error
	if acme.Provider, acme.Options, err = suites.Load("testdata/provider.yaml"); err != nil {
		t.Fatal(err)
	}
	acme.Provider.Injectors = map[fault.Type]provider.Injector{fault.Interrupted: reclaim}
	acme.Options.Focus = "^termination-01/empty$"

	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(5 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	RunSpecs(t, "Acme")
}
