package playground

import (
	"errors"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestOnlyTheLockSaysThatAClusterLives(t *testing.T) {
	g, store := NewWithT(t), Store{t.TempDir()}
	claims := lo.Map([]string{"broken", "damaged", "live", "removed"}, func(name string, _ int) *Claim {
		return lo.Must(store.Claim(Record{Name: name}))
	})
	g.Expect(store.Claim(Record{Name: "live"})).Error().To(MatchError(ErrTaken))
	g.Expect(claims[0].Release(errors.New("etcd ended unexpectedly"))).To(Succeed())
	g.Expect(os.WriteFile(store.path("damaged", recordFile), []byte(`{"sock`), 0o600)).To(Succeed())
	g.Expect(claims[1].lock.Unlock()).To(Succeed())
	g.Expect(claims[3].Release(nil)).To(Succeed())

	var notices strings.Builder
	live := lo.Must(store.List(t.Context(), &notices))
	g.Expect(live).To(HaveExactElements(HaveField("Name", "live")))
	g.Expect(live[0].Ready()).To(MatchError(ContainSubstring("still starting")))
	g.Expect(notices.String()).To(MatchRegexp(`^.* broken, .*etcd ended unexpectedly\n.* damaged, .*the machine restarted\n$`))
	g.Expect(store.Peek()).To(HaveLen(1))
	g.Expect(lo.Must(os.Stat(store.path("live", "."))).Mode().Perm()).To(BeEquivalentTo(0o700))
	g.Expect(claims[2].Release(nil)).To(Succeed())
}

func TestChoose(t *testing.T) {
	g := NewWithT(t)
	live := []Record{{Name: "kept-1", Spec: "repair-02", Kubeconfig: "/a"}, {Name: DefaultName, Kubeconfig: "/b"}}
	g.Expect(Choose(live[:1], "", "/elsewhere")).To(Equal(live[0]))
	g.Expect(Choose(live, "", "/b")).To(Equal(live[1]))
	g.Expect(Choose(live, "kept-1", "/b")).To(Equal(live[0]))
	g.Expect(Choose(live, "", "")).Error().To(MatchError(HaveSuffix("kept-1 (where repair-02 failed), playground")))
	g.Expect(Choose(live[:1], "kept-2", "")).Error().To(MatchError(ContainSubstring("the choices are kept-1")))
	g.Expect(Choose(nil, "", "")).Error().To(MatchError(ErrNothingUp))
}
