package report

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestEachFigureFallsOnItsSideOfAnEdit(t *testing.T) {
	g, o := NewWithT(t), Outcome{
		EndedAt: 1200,
		Steps:   []Step{{At: 60, Name: "a fault"}, {At: 600, Name: "new.yaml", Effect: "1 node drifted", Edit: true}},
		Nodes: Nodes{
			Levels:   []Level{{0, 2, 2}, {100, 2, 5}, {200, 3, 3}, {700, 3, 4}, {800, 2, 2}},
			Replaced: []Replaced{{At: 200, Reason: "Unhealthy"}, {At: 600, Reason: "Drifted"}, {At: 1200, Reason: "Drifted"}},
		},
		Stuck:     []Stuck{{At: 100, Seconds: 500, Cause: "PDB"}, {At: 500, Seconds: 400, Cause: "budget"}},
		Workloads: []Workload{{Name: "web", Levels: []Level{{0, 4, 4}, {100, 1, 4}, {500, 3, 4}, {650, 5, 4}}}, {Name: "new", Levels: []Level{{600, 2, 1}}}},
	}
	g.Expect(o.aroundEdits().Columns).To(HaveExactElements("", "Before", "After new.yaml"))
	g.Expect(o.aroundEdits().Rows).To(Equal([][]string{
		{"Time", "0s to 10m", "10m to 20m"},
		{"Effect of the edit", "", "1 node drifted"},
		{"Nodes", "5 at the peak, 3 at the end", "4 at the peak, 2 at the end"},
		{"Nodes replaced", "1 (1 Unhealthy)", "2 (2 Drifted)"},
		{"Stuck", "2 (1 PDB, 1 budget)", "1 (1 budget)"},
		{"Lowest availability of web", "25% (1 of 4)", "75% (3 of 4)"},
		{"Lowest availability of new", "wants no pods", "100% (1 of 1)"},
	}))
	o.Steps = o.Steps[:1]
	g.Expect(o.aroundEdits()).To(BeZero())
}
