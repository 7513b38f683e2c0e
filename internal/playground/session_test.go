package playground

import (
	"errors"
	"net/url"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestABrokenConnectionIsExplainedByTheEndOfTheCluster(t *testing.T) {
	t.Setenv(StateVariable, t.TempDir())
	g, claim := NewWithT(t), lo.Must(lo.Must(OpenStore()).Claim(Record{Name: "mine"}))
	g.Expect(claim.Release(errors.New("etcd ended unexpectedly"))).To(Succeed())

	session := &Session{Record: claim.Record}
	g.Expect(session.Explain(t.Context(), &url.Error{Op: "Get", Err: syscall.ECONNREFUSED})).To(MatchError("etcd ended unexpectedly"))
	g.Expect(session.Explain(t.Context(), errors.New("no such fault"))).To(MatchError("no such fault"))
}
