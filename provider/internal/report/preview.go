package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
)

// PreviewWarnings gives a preview's warnings, the worst first. refused is true if an update would not begin the roll.
func (s Status) PreviewWarnings(force, refused bool) []string {
	var warnings []string
	if refused {
		certain, _ := s.byCertainty()
		lines := append([]string{"These are sure to stop the roll, so `pulumi up` will create nothing:"}, certain.lines()...)
		warnings = append(warnings, strings.Join(append([]string{strings.Join(lines, "\n  ")}, s.acceptance()...), "\n"))
	}
	for _, h := range s.Barriers.faults() {
		if !refused || !h.Certain {
			warnings = append(warnings, cmp.Or(h.Wording.Preview, "No pod would move now, because "+h.Reason))
		}
	}
	var stops, waits, forced []Blocker
	for _, b := range s.Blockers {
		switch {
		case force && !outlastsForce(b):
			forced = append(forced, b)
		case !b.Certain:
			waits = append(waits, b)
		case !refused:
			stops = append(stops, b)
		}
	}
	if len(stops) > 0 {
		warnings = append(warnings, ListAll("These are sure to stop the roll:", stops))
	}
	if len(waits) > 0 {
		warnings = append(warnings, ListAll(waitsHeading, waits))
	}
	if len(forced) > 0 {
		warnings = append(warnings, ListAll("As the cluster stands, these would hold up the roll until drain.force deletes them:", forced))
	}
	if len(s.Gaps) > 0 {
		warnings = append(warnings, ListAll("These workloads will have no Ready pod for a while:", s.Gaps))
	}
	if len(s.Unasked) > 0 {
		heading := "eksroll could not ask about these load balancers, and gives each change of their targets drain.loadBalancerDelay:"
		warnings = append(warnings, List(heading, s.Unasked))
	}
	if len(s.Harms) > 0 {
		warnings = append(warnings, List("These pods will notice the roll:", s.Harms))
	}
	return append(warnings, s.Warnings...)
}

// Outcome is what a preview comes to. A blocker that usually ends by itself, or that the program may mend, is no stop.
func (s Status) Outcome(force bool) Outcome {
	stops := func(b Blocker) bool {
		lasts := !b.Cause.Passing() && b.Cause != Job && b.Cause != Follower || b.Cause == Replacement
		return lasts && (!force || outlastsForce(b))
	}
	faults := s.Barriers.faults()
	switch {
	case slices.ContainsFunc(s.Blockers, stops), slices.ContainsFunc(faults, func(h Barrier) bool { return !h.Unsure }):
		return WillStop
	case len(faults) > 0:
		return Unknown
	}
	return WillRoll
}

// Pace gives the lines of a preview's summary on how the drain goes. preview is nil if the cluster was not looked at.
func Pace(nodes int, ramps bool, pauseAfter *int, preview *Status) []string {
	pace := fmt.Sprintf("  Pace: %s at a time", Count(nodes, "node"))
	if ramps && nodes > 1 {
		pace = fmt.Sprintf("  Pace: 1 node first, and one more for each that is done, up to %d at a time", nodes)
	}
	if preview != nil {
		pace += "; " + Count(preview.PodsLeft, "pod") + " will move"
	}
	if pauseAfter != nil {
		pace += "; a pause after " + Count(*pauseAfter, "node")
	}
	lines := []string{pace + "."}
	if preview != nil && preview.BalancerWait > 0 {
		lines = append(lines, "  Load balancers: waiting for their targets adds about "+Brief(preview.BalancerWait)+" at the most.")
	}
	if preview != nil && len(preview.Asked) > 0 {
		lines = append(lines, "  AWS is asked about the targets of "+some(preview.Asked)+".")
	}
	return lines
}

// some lists the first few of some names.
func some(names []string) string {
	if len(names) > maxLines {
		return fmt.Sprintf("%s and %d more", some(names[:maxLines]), len(names)-maxLines)
	}
	return strings.Join(names, ", ")
}

// Safeguards gives the lines of a preview's summary on gates, the soak and the way back.
func Safeguards(preview *Status, soak time.Duration, rollback bool) (lines []string) {
	if preview != nil && len(preview.Gates) > 0 {
		lines = append(lines, fmt.Sprintf("  Gates: %d of %d pass now.", preview.gatesPassing(), len(preview.Gates)))
	}
	if soak > 0 {
		lines = append(lines, "  Soak: the old group stays for "+Brief(soak)+" after the last pod has moved.")
	}
	if rollback {
		lines = append(lines, "  Rollback: the pods go back if a gate fails, or if they crash or do not become Ready.")
	}
	return lines
}

// Hooks gives those on the hooks.
func Hooks(hooks []gate.Hook) (lines []string) {
	for _, h := range Uncalled(hooks) {
		lines = append(lines, "  Calls: "+h.Hook+".")
	}
	return lines
}

// UnderWay gives the lines of a preview's summary on a roll that an earlier run began.
func (s Status) UnderWay() []string {
	lines := []string{
		fmt.Sprintf("  Nodes: %d drained, %d left, with %s to move.", s.Drained, s.OldNodes-s.Drained, Count(s.PodsLeft, "pod")),
		"  So far, " + s.canary() + ".",
	}
	if len(s.Troubles()) == 0 {
		lines = append(lines, "  Nothing blocks it now.")
	}
	return lines
}
