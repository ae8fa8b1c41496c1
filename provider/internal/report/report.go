package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
)

const maxLines = 10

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
	blockers = slices.Compact(sorted(blockers))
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

func sorted(blockers []Blocker) []Blocker {
	return slices.SortedFunc(slices.Values(blockers), func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Subject, b.Subject))
	})
}

// ClosedGates returns the answers that do not let a pod move.
func (s Status) ClosedGates() []gate.Answer {
	return slices.DeleteFunc(slices.Clone(s.Gates), func(a gate.Answer) bool { return a.Verdict == gate.Pass })
}

// GateLine says what a gate has answered.
func GateLine(a gate.Answer) string {
	if a.Verdict == gate.Fail {
		return a.Gate + " fails: " + a.Detail
	}
	return a.Gate + " gives no verdict: " + a.Detail
}

// GateIgnored warns of a gate that a revert does not heed.
func GateIgnored(a gate.Answer) string {
	return "This is a revert, so it goes on although " + GateLine(a)
}

// Line is one line on where the roll stands.
func (s Status) Line() string {
	status := s.stage()
	if closed := s.ClosedGates(); len(closed) > 0 {
		status += "; " + GateLine(closed[0])
	} else if len(s.Gates) > 0 {
		status += "; gates pass: " + fmt.Sprintf("%d of %[1]d", len(s.Gates))
	}
	if s.Back {
		return "rolling back: " + status
	}
	return status
}

func (s Status) stage() string {
	switch {
	case s.Unhealthy != "":
		return "waiting: " + s.Unhealthy
	case s.SoakLeft > 0:
		return "soaking, " + Brief(roundSoak(s.SoakLeft)) + " left"
	case s.Cordoned < s.OldNodes:
		return fmt.Sprintf("cordoning %s", Count(s.OldNodes, "old node"))
	}
	status := fmt.Sprintf("%d of %s drained, %s to move", s.Drained, Count(s.OldNodes, "node"), Count(s.PodsLeft, "pod"))
	if lines := Summarize(s.Blockers); len(lines) > 0 {
		status += "; waiting for " + lines[0]
	} else if !s.BalancersAt.IsZero() {
		status += "; the last node waits for load balancers to register the new ones (drain.loadBalancerDelay)"
	}
	return status
}

// roundSoak keeps a long soak from printing a line every second.
func roundSoak(left time.Duration) time.Duration {
	step := time.Second
	if left > time.Minute {
		step = time.Minute
	}
	return (left + step - 1).Truncate(step)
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
func Interrupted(ctx context.Context, plan Status) *Stop {
	plan.Blockers = slices.DeleteFunc(plan.Blockers, func(b Blocker) bool { return b.Cause.Passing() })
	if errors.Is(context.Cause(ctx), ErrTimeout) {
		return &Stop{Why: "stopped: " + ErrTimeout.Error(), Plan: plan}
	}
	return &Stop{Why: "interrupted", Plan: plan}
}
