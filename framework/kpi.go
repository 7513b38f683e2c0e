package framework

import "github.com/karpenter-sawhorse/sawhorse/internal/report"

// KPI is a figure that sawhorse compare sets beside that of the same name in another run.
type KPI struct {
	Name  string
	Value float64
	// Unit is printed after the value, and is empty for a count.
	Unit           string
	HigherIsBetter bool
}

// Measure adds a KPI to the spec's result.
func (s *Sandbox) Measure(kpi KPI) { s.result.KPIs = append(s.result.KPIs, report.KPI(kpi)) }
