package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Stop is the error of a roll that ended with all its groups standing.
type Stop struct {
	// Why completes "roll ": "stopped: nothing moved for 15m".
	Why    string
	Status Status
	// Barrier is the one that ended the roll. It is zero after a stall or an interrupt.
	Barrier Barrier
	// Groups is how many stand, the new one included. Zero is the usual two.
	Groups int
	// Harmful is true when a gate has failed, or moved pods are not Ready: what drain.rollback is for.
	Harmful bool

	// For is the stop that a rollback answers, if it answers one.
	For *Stop
	// RolledBack is true when the pods are back on the old nodes, and Aborted when drain.abort keeps them there.
	RolledBack, Aborted bool
	// Undone is how far the roll had come that a rollback takes back.
	Undone Progress
	// WayOn takes the place of the usual advice.
	WayOn string
	// Commands is zero until the stop reaches a part that knows the stack.
	Commands Commands
}

// Commands are ready to paste into a shell.
type Commands struct {
	// KeepOld has state keep the group that the roll began with. It is empty if there is no newer one.
	KeepOld string
	// DeployAround updates the rest of the stack.
	DeployAround string
}

// StalledAgain is the Why of a stall that an earlier run has waited out.
const StalledAgain = "stopped: it is still stalled as it was in an earlier run (" + RetryVariable + "=1 waits anew)"

// RetryVariable has a roll that was rolled back tried again.
const RetryVariable = "EKSROLL_RETRY"

// Stop returns the stop that a barrier calls for at once, or nil.
func (s Status) Stop() *Stop {
	h := s.Barriers.Gravest()
	if h.Effect < Stops {
		return nil
	}
	return &Stop{Why: cmp.Or(h.Wording.Stop, "stopped: "+h.Reason), Status: s, Barrier: h, Harmful: h.Effect == Harms || h.Effect == Aborts}
}

// SuccessorLost reports whether the new group can never take over.
func (s *Stop) SuccessorLost() bool { return s.Barrier.Cause == UnhealthyGroup }

// CallsForRollback reports whether the roll is to be taken back, given drain.rollback.
func (s *Stop) CallsForRollback(rollback bool) bool {
	return s.Harmful && rollback || s.Barrier.Effect == Aborts
}

// Blocker is one line on the first thing in the way, or "".
func (s *Stop) Blocker() string { return append(s.Status.Troubles(), "")[0] }

// Outcome is what the run has come to.
func (s *Stop) Outcome() Outcome {
	if s.RolledBack {
		return RolledBack
	}
	return cmp.Or(s.Barrier.Outcome, Stopped)
}

func (s *Stop) Error() string {
	var lines []string
	if s.For != nil {
		lines = s.For.account()
	}
	lines = append(lines, s.account()...)
	if codes := s.codes(); len(codes) > 0 {
		lines = append(lines, "  See "+strings.Join(codes, ", ")+" in eksroll's docs/runbook.md")
	}
	lines = append(append(lines, s.Status.acceptance()...), s.wayOn())
	if slices.ContainsFunc(s.Status.Blockers, func(b Blocker) bool { return b.Cause == Budget }) {
		lines = append(lines, "If this program declares the budget, relax it rather than remove it: Pulumi deletes it only after the drain.")
	}
	return strings.Join(append(lines, s.commands()...), "\n")
}

func (s *Stop) commands() (lines []string) {
	if c := s.Commands.KeepOld; c != "" && s.Groups != 1 && !s.cannotGoBack() {
		lines = append(lines, "To end with the old group itself, revert the change and run:", "  "+c, "  pulumi up")
	}
	if c := s.Commands.DeployAround; c != "" {
		lines = append(lines, "Until the roll ends, Pulumi may skip the stack's other deletions, unless --target names them. To deploy all that does not depend on the group, run:", "  "+c)
	}
	return lines
}

func (s *Stop) cannotGoBack() bool {
	return s.Status.Back && s.Status.OldNodes == 0 && s.Status.Barriers.Has(UnhealthyGroup)
}

// revertHelps is false if a roll onto a copy of the old group would meet the same.
func (s *Stop) revertHelps() bool {
	anyRollMeets := func(b Blocker) bool {
		return slices.Contains([]Cause{Inadmissible, SurgeRefused, Webhook, Returning, Budget, Refused, Bare, Held, Job, LocalData}, b.Cause)
	}
	barsAnyRoll := func(h Barrier) bool {
		return slices.Contains([]BarrierCause{OnHold, HookWaiting, HookUnknown, HookRefused}, h.Cause)
	}
	return !slices.ContainsFunc(s.Status.Blockers, anyRollMeets) && !slices.ContainsFunc(s.Status.Barriers, barsAnyRoll)
}

// codes are those of everything in the way, and of what a rollback answers.
func (s *Stop) codes() (codes []string) {
	if s.For != nil {
		codes = s.For.codes()
	}
	for _, o := range s.Status.obstacles() {
		if code := "[" + o.Code + "]"; !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes
}

// account says what happened, and who is in the way.
func (s *Stop) account() []string {
	if s.RolledBack {
		return []string{s.Why}
	}
	heading := "roll " + s.Why
	if s.Status.Back {
		heading = "rollback " + s.Why
	}
	if s.Status.OldNodes > 0 {
		heading += fmt.Sprintf(" (%d of %s drained)", s.Status.Drained, Count(s.Status.OldNodes, "node"))
	}
	lines := []string{heading}
	for _, line := range append(s.Status.Barriers.faults().reasons(), byReason(s.Status.Blockers)...) {
		lines = append(lines, "  "+line)
	}
	if len(s.Status.Ahead) > 0 {
		lines = append(lines, ListAll("These would be in the way next:", s.Status.Ahead))
	}
	if s.Outcome() == Paused && s.Status.NewGroup != "" {
		lines = append(lines, "  "+s.Status.canary())
	}
	return lines
}

// Troubles gives a line for each of the first few things in the way.
func (s Status) Troubles() []string {
	return append(s.Barriers.faults().reasons(), Summarize(s.Blockers)...)
}

// canary names the new group and the pods on it.
func (s Status) canary() string {
	line := "the new group " + s.NewGroup + " runs " + Count(len(s.Moved), "pod")
	if len(s.Moved) > 0 {
		line += ": " + some(s.Moved)
	}
	return line
}

// wayOn says what is safe, and what to do.
func (s *Stop) wayOn() string {
	standing := "Both groups are still running. "
	if s.Groups > 2 {
		standing = fmt.Sprintf("All %d groups are still running. ", s.Groups)
	} else if s.Groups == 1 {
		standing = "The group is still running. "
	}
	next := "Fix the above and run `pulumi up` to go on"
	switch {
	case s.WayOn != "":
		return standing + s.WayOn
	case s.RolledBack && s.For != nil && s.For.Barrier.Effect == Aborts:
		return standing + "Revert the change, or set " + RetryVariable + "=1 to try again, once the request is gone. " + s.For.Barrier.Remedy
	case s.Groups == 1 && s.RolledBack:
		return standing + "Revert the change to keep its size, or set " + RetryVariable + "=1, without drain.abort, to try again."
	case s.Groups == 1 && s.Status.Back:
		return standing + "Run `pulumi up` to finish the rollback, or revert the change to leave the pods where they are."
	case s.RolledBack && s.Aborted:
		return standing + "Remove drain.abort, and then revert the change to end with one group, or set " + RetryVariable + "=1 to try again."
	case s.RolledBack:
		return standing + "Revert the change to end with one group, or set " + RetryVariable + "=1 to try again."
	case s.cannotGoBack():
		return "No group was deleted. Mend the old nodes and run `pulumi up`. Or revert the change, without drain.abort, to move the pods onto a fresh group; " +
			"if the old one is gone, leave out the drain.gates that fail for that update."
	case s.Status.Back:
		return standing + "Run `pulumi up` to finish the rollback, or revert the change, without drain.abort, to move the pods onto a fresh group."
	case s.Barrier.Wording.WayOn != "":
		next = s.Barrier.Wording.WayOn
	case len(s.Status.Troubles()) == 0:
		next = "Run `pulumi up` to go on"
	}
	if s.revertHelps() || s.Groups == 1 { // to revert a shrink needs no roll
		next += ", or revert the change to roll back"
	}
	return standing + next + "."
}
