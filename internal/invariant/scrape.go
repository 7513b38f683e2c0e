package invariant

import (
	"maps"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"
)

// scrape is Karpenter's own gauges, histograms, summaries and judged counters at one time.
type scrape struct {
	at time.Time
	// all are in order of name.
	all   []series
	named map[string][]series
}

type series struct {
	name   string
	labels map[string]string
	// value is a gauge's, or else the mean of the samples.
	value float64
	gauge bool
	// count is a counter's value, or the number of samples.
	count int
}

func scrapeOf(o Observation, _ int) (scrape, bool) {
	// Most of the text is buckets, counters and the metrics of libraries, and parsing is most of the judges' work.
	var wanted strings.Builder
	keep := false
	for line := range strings.Lines(o.Metrics) {
		if family, begins := strings.CutPrefix(line, "# TYPE "); begins {
			name, counts := strings.CutSuffix(family, " counter\n")
			keep = (strings.HasPrefix(name, "karpenter_") || strings.HasPrefix(name, "operator_")) && (!counts || slices.Contains(judgedCounters, name))
		}
		if keep && !strings.HasPrefix(line, "# HELP ") && !strings.Contains(line, "_bucket{") {
			wanted.WriteString(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(wanted.String()))
	s := scrape{at: o.At}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		for _, metric := range families[name].GetMetric() {
			// Only the field of the metric's own type is set.
			sum := metric.GetGauge().GetValue() + metric.GetHistogram().GetSampleSum() + metric.GetSummary().GetSampleSum()
			count := float64(metric.GetHistogram().GetSampleCount()+metric.GetSummary().GetSampleCount()) + metric.GetCounter().GetValue()
			labels := lo.SliceToMap(metric.GetLabel(), func(label *dto.LabelPair) (string, string) { return label.GetName(), label.GetValue() })
			s.all = append(s.all, series{name, labels, sum / max(count, 1), metric.GetGauge() != nil, int(count)})
		}
	}
	s.named = lo.GroupBy(s.all, func(one series) string { return one.name })
	return s, err == nil && len(s.all) > 0
}

// subject is the object that a series is about, as Kind/name or, for a pod, Pod/namespace/name. It is empty for none.
func (s series) subject() string {
	kinds := map[string]string{"node": "Node", "nodeclaim": "NodeClaim", "nodepool": "NodePool"}
	parts := strings.Split(s.name, "_")
	switch name := s.labels["name"]; {
	case name != "" && parts[1] == "pods":
		return "Pod/" + s.labels["namespace"] + "/" + name
	case name != "" && parts[0] == "operator":
		return lo.CoalesceOrEmpty(kinds[parts[1]], s.labels["kind"]) + "/" + name
	case s.labels["node_name"] != "":
		return "Node/" + s.labels["node_name"]
	case s.labels["nodepool"] != "":
		return "NodePool/" + s.labels["nodepool"]
	}
	return ""
}
