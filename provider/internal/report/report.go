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

// List puts a summary of blockers under a heading.
func List(heading string, blockers []Blocker) string {
	return strings.Join(append([]string{heading}, Summarize(blockers)...), "\n  ")
}

// ListAll names every workload, the gravest first.
func ListAll(heading string, blockers []Blocker) string {
	return strings.Join(append([]string{heading}, byWorkload(blockers)...), "\n  ")
}

// Summarize gives one line for each reason, the gravest first.
func Summarize(blockers []Blocker) []string {
	lines := byReason(blockers)
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	return lines
}

func byWorkload(blockers []Blocker) []string {
	return fold(blockers, func(a, b Blocker) bool { return a.Workload == b.Workload })
}

func byReason(blockers []Blocker) []string {
	return fold(blockers, func(first, _ Blocker) bool { return first.Subject != first.Workload })
}

// fold puts the blockers on one line that have one reason, and are alike.
func fold(blockers []Blocker, alike func(first, other Blocker) bool) (lines []string) {
	blockers = slices.Compact(sorted(blockers))
	for len(blockers) > 0 {
		first, n := blockers[0], 1
		for n < len(blockers) && blockers[n].Reason == first.Reason && alike(first, blockers[n]) {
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
	return lines
}

func sorted(blockers []Blocker) []Blocker {
	return slices.SortedFunc(slices.Values(blockers), func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Subject, b.Subject))
	})
}

func (s Status) gatesPassing() (n int) {
	for _, a := range s.Gates {
		if a.Verdict == gate.Pass {
			n++
		}
	}
	return n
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
	line := s.stage()
	if h, ok := s.Barriers.Find(func(h Barrier) bool { return h.Wording.Stage == "" && (h.isFault() || !h.Until.IsZero()) }); ok {
		line += "; " + h.Reason
	}
	if n := len(s.Gates); n > 0 && s.gatesPassing() == n {
		line += fmt.Sprintf("; gates pass: %d of %d", n, n)
	}
	blocked := len(s.Barriers) > 0 || len(s.Blockers) > 0 && !slices.ContainsFunc(s.Blockers, func(b Blocker) bool { return b.Cause.Passing() })
	if s.TimeLeft >= time.Minute && s.PodsLeft > 0 && s.Cordoned == s.OldNodes && !blocked {
		line += "; about " + Brief(s.TimeLeft.Round(time.Minute)) + " left"
	}
	if s.Back {
		return "rolling back: " + line
	}
	return line
}

// Gist is the Line without the pods that it names, which take turns to wait under one budget. Only a new gist is news.
func (s Status) Gist() string {
	s.Blockers = slices.Clone(s.Blockers)
	for i, b := range s.Blockers {
		s.Blockers[i] = Blocker{Subject: cmp.Or(b.Workload, b.Subject), Cause: b.Cause, Reason: b.Reason}
	}
	return s.Line()
}

func (s Status) stage() string {
	if h, ok := s.Barriers.Find(func(h Barrier) bool { return h.Wording.Stage != "" }); ok {
		return h.Wording.Stage
	}
	switch {
	case s.Cordoned < s.OldNodes && s.Back:
		return "cordoning " + Count(s.OldNodes, "new node")
	case s.Cordoned < s.OldNodes:
		return "cordoning " + Count(s.OldNodes, "old node")
	}
	stage := s.Counts()
	if lines := Summarize(s.Blockers); len(lines) > 0 {
		stage += "; waiting for " + lines[0]
	}
	return stage
}

// Counts says how far the roll has come.
func (p Progress) Counts() string {
	return fmt.Sprintf("%d of %s drained, %s to move", p.Drained, Count(p.OldNodes, "node"), Count(p.PodsLeft, "pod"))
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
func Interrupted(ctx context.Context, status Status) *Stop {
	status.Blockers = slices.DeleteFunc(slices.Clone(status.Blockers), func(b Blocker) bool { return b.Cause.Passing() })
	if errors.Is(context.Cause(ctx), ErrTimeout) {
		if h, frozen := status.Barriers.Freeze(); frozen {
			return &Stop{Why: h.Wording.Stop + ", and " + ErrTimeout.Error(), Status: status, Barrier: h}
		}
		return &Stop{Why: "stopped: " + ErrTimeout.Error(), Status: status}
	}
	return &Stop{Why: "interrupted", Status: status}
}
