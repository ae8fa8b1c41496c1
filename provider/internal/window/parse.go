package window

import (
	"strings"
	"time"
)

// ParseDay reads a day's English name, or its first two letters or more, in any case.
func ParseDay(text string) (time.Weekday, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(day.String()), text) {
			return day, true
		}
	}
	return 0, false
}

// ParseClock reads a time of day, such as 9:00, 22:30 or 10pm, as minutes since midnight.
func ParseClock(text string) (minutes int, ok bool) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if text == "24:00" {
		return minutesInADay, true
	}
	for _, layout := range []string{"15:04", "15:04:05", "3:04pm", "3pm"} {
		if t, err := time.Parse(layout, text); err == nil && t.Second() == 0 {
			return t.Hour()*60 + t.Minute(), true
		}
	}
	return 0, false
}
