package report

import (
	"fmt"
	"slices"
	"strings"
)

// Stop is the error of a roll that ended with all its groups standing.
type Stop struct {
	// Why completes "roll ": "stopped: nothing moved for 15m".
	Why  string
	Plan Status
	// SuccessorLost is true when the new group can never take over.
	SuccessorLost bool
	// Groups is how many stand, the new one included. Zero is the usual two.
	Groups int
	// Harmful is true when a gate has failed, or moved pods are not Ready: what drain.rollback is for.
	Harmful bool

	// For is the stop that a rollback answers, if it answers one.
	For *Stop
	// RolledBack is true when the pods are back on the old nodes, and Aborted when drain.abort keeps them there.
	RolledBack, Aborted bool
}

func (s *Stop) Error() string {
	var lines []string
	if s.For != nil {
		lines = s.For.account()
	}
	lines = append(append(lines, s.account()...), s.wayOn())
	if slices.ContainsFunc(s.Plan.Blockers, func(b Blocker) bool { return b.Cause == Budget }) {
		lines = append(lines, "If this program declares the budget, relax it rather than remove it: Pulumi deletes it only after the drain.")
	}
	return strings.Join(lines, "\n")
}

// account says what happened, and who is in the way.
func (s *Stop) account() []string {
	if s.RolledBack {
		return []string{s.Why}
	}
	heading := "roll " + s.Why
	if s.Plan.Back {
		heading = "rollback " + s.Why
	}
	if s.Plan.OldNodes > 0 {
		heading += fmt.Sprintf(" (%d of %s drained)", s.Plan.Drained, Count(s.Plan.OldNodes, "node"))
	}
	lines := []string{heading}
	for _, line := range s.Plan.troubles() {
		lines = append(lines, "  "+line)
	}
	if s.Plan.Paused && s.Plan.NewGroup != "" {
		lines = append(lines, "  "+s.Plan.canary())
	}
	return lines
}

// troubles gives a line for each thing in the way.
func (s Status) troubles() (lines []string) {
	if s.Unhealthy != "" {
		lines = append(lines, s.Unhealthy)
	}
	for _, a := range s.ClosedGates() {
		lines = append(lines, GateLine(a))
	}
	return append(lines, Summarize(s.Blockers)...)
}

// canary names the new group and the pods on it.
func (s Status) canary() string {
	line := "the new group " + s.NewGroup + " runs " + Count(len(s.Moved), "pod")
	if len(s.Moved) > 0 {
		line += ": " + strings.Join(s.Moved[:min(len(s.Moved), maxLines)], ", ")
	}
	if len(s.Moved) > maxLines {
		line += fmt.Sprintf(" and %d more", len(s.Moved)-maxLines)
	}
	return line
}

// wayOn says what is safe, and what to do.
func (s *Stop) wayOn() string {
	standing := "Both groups are still running. "
	if s.Groups > 2 {
		standing = fmt.Sprintf("All %d groups are still running. ", s.Groups)
	}
	next := "Fix the above and run `pulumi up` to go on"
	switch {
	case s.RolledBack && s.Aborted:
		return standing + "Remove drain.abort to try again; revert the change as well to end with one group."
	case s.RolledBack:
		return standing + "Run `pulumi up` to try again, or revert the change to end with one group."
	case s.Plan.Back && s.Plan.OldNodes == 0:
		return "No group was deleted. Mend the old nodes and run `pulumi up`. Or revert the change, without drain.abort, to move the pods onto a fresh group; " +
			"if the old one is gone, leave out the drain.gates that fail for that update."
	case s.Plan.Back:
		return standing + "Run `pulumi up` to finish the rollback, or revert the change, without drain.abort, to move the pods onto a fresh group."
	case s.Plan.Paused:
		next = "Raise or remove drain.pauseAfter and run `pulumi up` to go on"
	case s.Plan.OwnPod != "":
		next = "Run `pulumi up` from the next pod, which starts on a new node, to finish"
	case len(s.Plan.troubles()) == 0:
		next = "Run `pulumi up` to go on"
	}
	return standing + next + ", or revert the change to roll back."
}
