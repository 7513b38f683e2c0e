package framework

import (
	"context"
	"strings"

	"github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Metric returns the value of each series of one of Karpenter's metrics that has those labels.
// The name is without the prefix karpenter_. A histogram or summary gives its count.
func (s *Sandbox) Metric(ctx context.Context, name string, labels map[string]string) []float64 {
	return s.Scrape(ctx).Values(name, labels)
}

// Scrape is all of Karpenter's metrics at one time.
type Scrape struct{ families map[string]*dto.MetricFamily }

// Scrape reads the metrics once, for a spec that looks at several.
func (s *Sandbox) Scrape(ctx context.Context) Scrape {
	s.uses(provider.Metrics)
	text, err := s.Provider.Controller.Metrics(ctx)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	// Late in a run the text has megabytes, and four fifths of it are buckets, which nothing here reads.
	var wanted strings.Builder
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "_bucket{") {
			wanted.WriteString(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(wanted.String()))
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return Scrape{families}
}

// Values is Sandbox.Metric for this scrape.
func (s Scrape) Values(name string, labels map[string]string) []float64 {
	return lo.Map(s.series(name, labels), func(series *dto.Metric, _ int) float64 {
		// Only the field of the metric's own type is set.
		samples := series.GetHistogram().GetSampleCount() + series.GetSummary().GetSampleCount()
		return series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(samples)
	})
}

// Sum adds up all that a histogram or summary has observed under those labels.
func (s Scrape) Sum(name string, labels map[string]string) float64 {
	return lo.SumBy(s.series(name, labels), func(series *dto.Metric) float64 {
		return series.GetHistogram().GetSampleSum() + series.GetSummary().GetSampleSum()
	})
}

func (s Scrape) series(name string, labels map[string]string) []*dto.Metric {
	return lo.Filter(s.families["karpenter_"+name].GetMetric(), func(series *dto.Metric, _ int) bool {
		return len(labels) == lo.CountBy(series.GetLabel(), func(label *dto.LabelPair) bool {
			wanted, given := labels[label.GetName()]
			return given && wanted == label.GetValue()
		})
	})
}
