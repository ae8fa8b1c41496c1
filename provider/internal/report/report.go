package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const maxLines = 10

// Stop is the error of a roll that ended with all its groups standing.
type Stop struct {
	// Why completes "roll ": "stopped: nothing moved for 15m".
	Why  string
	Plan Standing
	// SuccessorLost is true when the new group can never take over.
	SuccessorLost bool
	// Groups is how many stand, the new one included. Zero is the usual two.
	Groups int
}

func (s *Stop) Error() string {
	lines := []string{"roll " + s.Why}
	if s.Plan.OldNodes > 0 {
		lines[0] += fmt.Sprintf(" (%d of %s drained)", s.Plan.Drained, Count(s.Plan.OldNodes, "node"))
	}
	if s.Plan.Unhealthy != "" {
		lines = append(lines, "  "+s.Plan.Unhealthy)
	}
	for _, line := range Summarize(s.Plan.Blockers) {
		lines = append(lines, "  "+line)
	}
	next := "Fix the above and run `pulumi up` to go on"
	switch {
	case s.Plan.Paused:
		next = "Raise or remove drain.pauseAfter and run `pulumi up` to go on"
	case s.Plan.OwnPod != "":
		next = "Run `pulumi up` from the next pod, which starts on a new node, to finish"
	case len(lines) == 1:
		next = "Run `pulumi up` to go on"
	}
	groups := "Both groups"
	if s.Groups > 2 {
		groups = fmt.Sprintf("All %d groups", s.Groups)
	}
	lines = append(lines, groups+" are still running. "+next+", or revert the change to roll back.")
	if slices.ContainsFunc(s.Plan.Blockers, func(b Blocker) bool { return b.Cause == Budget }) {
		lines = append(lines, "If this program declares the budget, relax it rather than remove it: Pulumi deletes it only after the drain.")
	}
	return strings.Join(lines, "\n")
}

// Abandoning words a stop for a teardown, which goes on regardless.
func (s *Stop) Abandoning() string {
	return List("Deleting the group although some pods have not moved:", slices.Concat(s.Plan.Blockers, s.Plan.Left))
}

// AwaitsKeptGroup reports whether a teardown stopped for nodes that the program keeps, and that have not started.
func (s *Stop) AwaitsKeptGroup() bool {
	return slices.ContainsFunc(s.Plan.Blockers, func(b Blocker) bool { return b.Cause == Unstarted })
}

// List puts a summary of blockers under a heading.
func List(heading string, blockers []Blocker) string {
	return strings.Join(append([]string{heading}, Summarize(blockers)...), "\n  ")
}

// Summarize gives one line for each reason, the gravest first.
func Summarize(blockers []Blocker) []string {
	blockers = slices.Compact(slices.SortedFunc(slices.Values(blockers), func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Subject, b.Subject))
	}))
	var lines []string
	for len(blockers) > 0 {
		first, n := blockers[0], 1
		for n < len(blockers) && blockers[n].Reason == first.Reason && first.Subject != first.Workload {
			n++
		}
		blockers = blockers[n:]
		switch {
		case n > 1:
			lines = append(lines, fmt.Sprintf("%s and %d more: %s", first.Subject, n-1, first.Reason))
		case first.Node != "":
			lines = append(lines, fmt.Sprintf("%s on %s: %s", first.Subject, first.Node, first.Reason))
		default:
			lines = append(lines, first.Subject+": "+first.Reason)
		}
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	return lines
}

// Status is one line on where the roll stands.
func (p Standing) Status() string {
	switch {
	case p.Unhealthy != "":
		return "waiting: " + p.Unhealthy
	case p.Cordoned < p.OldNodes:
		return fmt.Sprintf("cordoning %s", Count(p.OldNodes, "old node"))
	}
	status := fmt.Sprintf("%d of %s drained, %s to move", p.Drained, Count(p.OldNodes, "node"), Count(p.PodsLeft, "pod"))
	if lines := Summarize(p.Blockers); len(lines) > 0 {
		status += "; waiting for " + lines[0]
	} else if !p.BalancersAt.IsZero() {
		status += "; the last node waits for load balancers to register the new ones (drain.loadBalancerDelay)"
	}
	return status
}

// Count writes "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Brief writes 15m0s as 15m.
func Brief(d time.Duration) string {
	text := d.Round(time.Second / 10).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ErrTimeout is the cause with which to end Run's context when drain.timeout has passed.
var ErrTimeout = errors.New("drain.timeout has passed")

// Interrupted is the stop of a roll whose context has ended.
func Interrupted(ctx context.Context, plan Standing) *Stop {
	plan.Blockers = slices.DeleteFunc(plan.Blockers, func(b Blocker) bool { return b.Cause.Passing() })
	if errors.Is(context.Cause(ctx), ErrTimeout) {
		return &Stop{Why: "stopped: " + ErrTimeout.Error(), Plan: plan}
	}
	return &Stop{Why: "interrupted", Plan: plan}
}
