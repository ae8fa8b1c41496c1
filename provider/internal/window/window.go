// Package window says when drain.windows lets nodes be drained.
package window

import (
	"slices"
	"time"
)

// MaxWindows is far more than a week has use for.
const MaxWindows = 50

const minutesInADay = 24 * 60

// Window is a span of the wall clock. As JSON it is part of the state format.
type Window struct {
	// Days are those of the start. None is all.
	Days []time.Weekday `json:"days,omitempty"`
	// Start and End are minutes since midnight. An End that is not after Start is on the next day.
	Start int  `json:"start"`
	End   int  `json:"end"`
	Zone  Zone `json:"timeZone"`
	// Secret is true when no message may tell its times.
	Secret bool `json:"secret,omitempty"`
}

// IsEmpty is true from 24:00 to 00:00, which are the same moment.
func (w Window) IsEmpty() bool { return w.Start == minutesInADay && w.End == 0 }

// contains goes by what the clock reads, so a change of the clock makes a night an hour shorter or longer.
func (w Window) contains(t time.Time) bool {
	t = t.In(w.Zone.location())
	minute := t.Hour()*60 + t.Minute()
	beganOn := func(day time.Weekday) bool { return len(w.Days) == 0 || slices.Contains(w.Days, day) }
	if w.Start < w.End {
		return beganOn(t.Weekday()) && w.Start <= minute && minute < w.End
	}
	return minute >= w.Start && beganOn(t.Weekday()) || minute < w.End && beganOn((t.Weekday()+6)%7)
}

// Schedule is open while any of its windows is, and always if it has none.
type Schedule []Window

// IsOpen reports whether nodes may be drained at a time.
func (s Schedule) IsOpen(t time.Time) bool { return len(s) == 0 || s.find(t) >= 0 }

func (s Schedule) find(t time.Time) int {
	return slices.IndexFunc(s, func(w Window) bool { return w.contains(t) })
}

// horizon allows for a weekly window that a change of the clock skips.
const horizon = 15 * 24 * time.Hour

// NextOpening is the first minute after a time at which a window is open, in that window's zone.
func (s Schedule) NextOpening(after time.Time) time.Time {
	for t := after.Truncate(time.Minute).Add(time.Minute); t.Sub(after) < horizon; t = t.Add(time.Minute) {
		if i := s.find(t); i >= 0 {
			return t.In(s[i].Zone.location())
		}
	}
	return time.Time{}
}

// WhyClosed says, of a schedule that is closed, when it opens, unless that is a secret.
func (s Schedule) WhyClosed(now time.Time) string {
	if slices.ContainsFunc(s, func(w Window) bool { return w.Secret }) {
		return "drain.windows is closed"
	}
	return "drain.windows is closed until " + s.NextOpening(now).Format("Mon 2006-01-02 15:04 MST")
}
