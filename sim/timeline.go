package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An entry is one line of a story's timeline.
type entry struct {
	at   time.Duration
	text string
	// detail is true for what is told only when it comes just before a fault.
	detail bool
}

// tell notes what people do, what befalls them, and how runs end.
func (w *World) tell(format string, args ...any) {
	w.timeline = append(w.timeline, entry{time.Since(w.began), fmt.Sprintf(format, args...), false})
}

// note is tell for a single pod, node or request.
func (w *World) note(format string, args ...any) {
	w.timeline = append(w.timeline, entry{time.Since(w.began), "  " + fmt.Sprintf(format, args...), true})
}

// retell gives a timeline with only its last details.
func retell(timeline []entry, details int) string {
	var lines []string
	for _, e := range slices.Backward(timeline) {
		if e.detail {
			if details--; details < 0 {
				continue
			}
		}
		clock := time.Time{}.Add(e.at).Format(time.TimeOnly)
		lines = append(lines, clock+"  "+strings.ReplaceAll(e.text, "\n", "\n            "))
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}
