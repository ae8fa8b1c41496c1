package report

import (
	"fmt"
	"math"
	"time"
)

// Forecast is what a roll will take, from its first cordon until its old nodes may end.
type Forecast struct {
	LeastSeconds int `json:"leastSeconds"`
	MostSeconds  int `json:"mostSeconds"`
	// PeakNodes counts those of the component's groups. It is zero if the sizes are unknown or secret, and so are the hours.
	PeakNodes               int     `json:"peakNodes,omitempty"`
	LeastExtraInstanceHours float64 `json:"leastExtraInstanceHours"`
	MostExtraInstanceHours  float64 `json:"mostExtraInstanceHours"`
}

// NewForecast puts a range around an estimate, with its top twice its bottom.
func NewForecast(estimate time.Duration, peak, extra int) *Forecast {
	least := time.Duration(float64(estimate) / math.Sqrt2)
	unit := 5 * time.Second
	if least > 5*time.Minute {
		unit = time.Minute
	}
	least = max(unit, least.Round(unit))
	hours := math.Round(least.Hours()*float64(extra)*100) / 100
	return &Forecast{int(least.Seconds()), 2 * int(least.Seconds()), peak, hours, 2 * hours}
}

// Lines are those of a preview's summary.
func (f *Forecast) Lines() []string {
	line := fmt.Sprintf("  Time: %s to %s", Brief(time.Duration(f.LeastSeconds)*time.Second), Brief(time.Duration(f.MostSeconds)*time.Second))
	if f.MostExtraInstanceHours > 0 {
		line += fmt.Sprintf(", for %g to %g extra instance hours", f.LeastExtraInstanceHours, f.MostExtraInstanceHours)
	}
	return []string{line + ". That leaves out AWS's own minutes to create and delete a group, running Jobs, gates, hooks and pauses."}
}
