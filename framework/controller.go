package framework

import (
	"context"
	"strings"
	"time"

	"github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// KillController ends Karpenter without warning. It stays down until StartController or clean-up.
func (s *Sandbox) KillController(ctx context.Context) history.Moment {
	s.uses(provider.Restarts)
	s.Expect(s.spec.Disruptive).To(gomega.BeTrue(), "a spec that stops the controller must be Disruptive")
	s.History.AddMark(history.Mark{At: time.Now(), Kind: history.ControllerKilled})
	s.controllerDown = true
	return s.act("the controller was killed", func() error { return s.Provider.Controller.Kill(ctx) })
}

// StartController starts Karpenter after KillController, with the settings that it had and any changes to them.
func (s *Sandbox) StartController(ctx context.Context, changes ...func(*provider.Settings)) history.Moment {
	s.Expect(s.controllerDown).To(gomega.BeTrue(), "StartController must follow KillController")
	s.settings.FeatureGates, s.settings.Flags = lo.Assign(s.settings.FeatureGates), lo.Assign(s.settings.Flags)
	for _, change := range changes {
		change(&s.settings)
	}
	return s.act("the controller was started", func() error { return s.startController(ctx) })
}

func (s *Sandbox) startController(ctx context.Context) error {
	s.History.AddMark(history.Mark{At: time.Now(), Kind: history.ControllerStarted, Settings: new(s.settings)})
	err := s.Provider.Controller.Start(ctx, s.settings)
	s.controllerDown = err != nil
	return err
}

// Metric returns the value of each series of one of Karpenter's metrics that has those labels.
// The name is without the prefix karpenter_. A histogram or summary gives its count.
func (s *Sandbox) Metric(ctx context.Context, name string, labels map[string]string) []float64 {
	s.uses(provider.Metrics)
	text, err := s.Provider.Controller.Metrics(ctx)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	s.Expect(err).NotTo(gomega.HaveOccurred())

	return lo.FilterMap(families["karpenter_"+name].GetMetric(), func(series *dto.Metric, _ int) (float64, bool) {
		matching := lo.CountBy(series.GetLabel(), func(label *dto.LabelPair) bool {
			wanted, given := labels[label.GetName()]
			return given && wanted == label.GetValue()
		})
		// Only the field of the metric's own type is set.
		samples := series.GetHistogram().GetSampleCount() + series.GetSummary().GetSampleCount()
		return series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(samples), matching == len(labels)
	})
}
