package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Drained is the line that a node's turn leaves in the log. left is how many pods stay on it.
func Drained(node string, left int, took time.Duration, nth, of int) string {
	if left > 0 {
		return fmt.Sprintf("moved all but %s off %s (%d of %d)", Count(left, "pod"), node, nth, of)
	}
	return fmt.Sprintf("drained %s in %s (%d of %d)", node, Brief(took), nth, of)
}

// RollingBack is the line that begins a rollback.
func RollingBack(group string) string { return "rolling back onto " + group }

// Removed is the line that the end of a drained node leaves.
func Removed(node, instance string) string {
	return fmt.Sprintf("terminating %s (%s)", cmp.Or(node, "an instance that never joined"), instance)
}

// Growing is the line that begins a wave.
func Growing(group string, size, of int) string {
	return fmt.Sprintf("growing %s to %d of %s", group, size, Count(max(size, of), "node"))
}

// LeftBehind warns of the pods that end with their nodes.
func (s Status) LeftBehind() string {
	return List("These pods were not moved, and end with their nodes:", s.Left)
}

// NotBack warns of the pods that a rollback leaves.
func (s Status) NotBack() string { return List("These pods stay on the new nodes:", s.Left) }

// Overridden warns of what drain.force has set aside.
func (s Status) Overridden() string {
	return List("drain.force overrides:", slices.DeleteFunc(slices.Clone(s.Blockers), outlastsForce))
}

func outlastsForce(b Blocker) bool { return b.Cause == Webhook }

// GoingOn warns of a successor that is only healthy enough.
func (s Status) GoingOn() string { return "The roll goes on although " + s.Lagging }

// EventsRefused warns of a missing RBAC permission.
const EventsRefused = "The cluster does not let this identity create events, so `kubectl describe` will not say why a node was cordoned or a pod moved. " +
	"See the ClusterRole in eksroll's docs/permissions.md"

// NotRejoined warns of a surged pod that a stop has left outside its ReplicaSet.
func NotRejoined(pod string, cause error) string {
	return fmt.Sprintf("%s is outside its ReplicaSet until the next `pulumi up`, because it could not be put back: %v", pod, cause)
}

// Finishing is the line of a stop that has to finish some surges first.
func Finishing(pod string, more int, interrupted bool) string {
	if more > 0 {
		pod += fmt.Sprintf(" and %d more", more)
	}
	line := "the roll is stopping, and first finishes the move of " + pod + ", since a load balancer sends to the replacement"
	if interrupted {
		line += ". A second Ctrl-C leaves both pods serving until the next `pulumi up`"
	}
	return line
}

// RunsTwice warns of a surge that a stop could neither finish nor undo in time.
func RunsTwice(pod string) string {
	return pod + " runs beside its replacement until the next `pulumi up`, because a load balancer may be sending to either"
}
