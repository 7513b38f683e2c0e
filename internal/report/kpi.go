package report

import (
	"math"
	"strconv"
	"strings"
)

// KPI is a figure that a spec measured.
type KPI struct {
	Name           string  `json:"name"`
	Value          float64 `json:"value"`
	Unit           string  `json:"unit,omitempty"`
	HigherIsBetter bool    `json:"higherIsBetter,omitempty"`
}

// Amount is the value, to two decimals at most, with its unit.
func (k KPI) Amount() string {
	return strings.TrimSpace(strconv.FormatFloat(math.Round(k.Value*100)/100, 'f', -1, 64) + " " + k.Unit)
}
