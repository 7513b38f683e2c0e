package static

import (
	"fmt"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

func TestOnlyItsOwnEvidenceBlamesTheRace(t *testing.T) {
	second := func(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }
	scaleDown := func(at int, pool string) string {
		return fmt.Sprintf(`{"time":%q,"message":"deprovisioning nodeclaims to satisfy replica count","NodePool":{"name":%q}}`,
			second(at).Format(time.RFC3339), pool)
	}
	for name, c := range map[string]struct {
		log        string
		registered bool
		launched   []string
		deletedAt  int
		refusal    string
	}{
		"a replacement without a Node": {log: scaleDown(31, "pool1"), launched: []string{"new"}, deletedAt: 31},
		"a replacement with a Node":    {log: scaleDown(31, "pool1"), launched: []string{"new"}, deletedAt: 34, registered: true},
		"no scale-down":                {launched: []string{"new"}, deletedAt: 31, refusal: "no scale-down"},
		"another pool's scale-down":    {log: scaleDown(31, "pool10"), launched: []string{"new"}, deletedAt: 31, refusal: "no scale-down"},
		"an earlier scale-down":        {log: scaleDown(25, "pool1"), launched: []string{"new"}, deletedAt: 31, refusal: "no scale-down"},
		"a scale-down long after":      {log: scaleDown(90, "pool1"), launched: []string{"new"}, deletedAt: 90, refusal: "no scale-down"},
		"a deletion long after":        {log: scaleDown(31, "pool1"), launched: []string{"new"}, deletedAt: 90, refusal: "no scale-down"},
		"a real surplus":               {log: scaleDown(31, "pool1"), launched: []string{"new", "twin"}, deletedAt: 31, refusal: "2 NodeClaims for 1"},
	} {
		t.Run(name, func(t *testing.T) {
			g, h := NewWithT(t), history.New(nil)
			add := func(at int, name string, gone bool, conditions ...string) {
				claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
				for _, condition := range conditions {
					claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{
						Type: condition, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(second(at)),
					})
				}
				g.Expect(h.Add(second(at), claim, gone)).To(Succeed())
			}
			add(0, "old", false)
			add(30, "old", false, karpv1.ConditionTypeDisruptionReason)
			for _, name := range c.launched {
				add(30, name, false)
			}
			if c.registered {
				add(32, "new", false, karpv1.ConditionTypeRegistered)
			}
			g.Expect(firstScaleDown(h.NodeClaims()).Happened()).To(BeFalse())
			add(c.deletedAt, "new", true)

			const react = 10 * time.Second
			proof, err := raceProof(h.NodeClaims(), raceStrikes(c.log, "pool1", h.NodeClaims(), react), 1, react)
			if c.refusal == "" {
				g.Expect(proof, err).To(ContainSubstring("no node too many"))
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(c.refusal)))
			}
		})
	}
}
