package page_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
)

func TestAPageThatCannotBeWrittenIsAnErrorAndIsNotPointedAt(t *testing.T) {
	g, out := NewWithT(t), &strings.Builder{}
	result, err := page.Publish(t.TempDir(), out, func(dir *artifacts.Dir) (report.Report, error) {
		return report.Report{Specs: []report.Spec{{ID: "a-01", State: report.Passed}}}, os.MkdirAll(dir.Path(report.HTMLFile+"/in-the-way"), 0o700)
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result).To(And(HaveField("Result", report.RunFailed), HaveField("Error", HavePrefix("writing the page"))))
	g.Expect(out.String()).To(And(ContainSubstring("writing the page"), Not(ContainSubstring("Results are in"))))
}
