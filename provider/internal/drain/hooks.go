package drain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The user's hooks are called before a roll, and before and after each node. The one after a roll is package roll's to call.

// Call is one hook's, for one node or for the roll.
type Call struct {
	// Index is the hook's place in drain.hooks.
	Index                int
	Node, Instance, Zone string
	// inTurn sets a node's own turn apart from the move of a pod that had to go ahead of that.
	inTurn bool
}

// Calls holds what the hooks have said to a run, in one direction. The snapshot's lock guards it.
type Calls struct{ byCall map[Call]*exchange }

// exchange is one call, with all its repeats.
type exchange struct {
	began, answeredAt time.Time
	inFlight          bool
	// reply is the latest. It is zero before the first.
	reply gate.Reply
}

// NewCalls returns those of a run that has made none.
func NewCalls() *Calls { return &Calls{map[Call]*exchange{}} }

// Sent notes that a call is under way.
func (c *Calls) Sent(call Call, now time.Time) {
	if c.byCall[call] == nil {
		c.byCall[call] = &exchange{began: now}
	}
	c.byCall[call].inFlight = true
}

// Answered notes the reply.
func (c *Calls) Answered(call Call, reply gate.Reply, now time.Time) {
	e := c.byCall[call]
	e.inFlight, e.reply, e.answeredAt = false, reply, now
}

// hasNodeHook reports whether something is to happen around each node, which then keeps its slot from the one call to the other.
func (o Options) hasNodeHook() bool {
	return slices.ContainsFunc(o.Hooks, func(h gate.Hook) bool { return h.When == gate.BeforeNode || h.When == gate.AfterNode })
}

func (r Roll) hookedGroups() []string {
	if !r.hasNodeHook() {
		return nil
	}
	return r.OldNames()
}

// mayClose reports whether the old nodes may be cordoned. A rescue needs the cordon, and only with that can a teardown
// tell a destroy, which may have taken the hook's server first. So those two call beforeRoll before their first move.
func (d *decision) mayClose() bool {
	return !d.hooksDecide || d.roll.Teardown != nil || d.hooksPass(gate.BeforeRoll, nil)
}

// hooksLetGo reports whether a pod may begin to move.
func (d *decision) hooksLetGo(p *snapshot.Pod) bool {
	if n := p.Node; n.Leaving && !d.roll.retires(n) && d.isHooked(n) {
		return d.hasBegunToMove(p) || n.TurnOver() && d.cameBack(p) // only its own roll can call them, and for a drained node it has
	}
	return len(d.roll.Hooks) == 0 || d.hasBegunToMove(p) || d.needsRescue(p) || d.hooksOpen(p.Node)
}

// isHooked reports whether another roll may have a hook for a node. A self-managed node does not name its group.
func (v *view) isHooked(n *snapshot.Node) bool {
	unseen := func(group string) bool { return len(v.cluster.Groups[group]) == 0 && !v.roll.IsOld(group) }
	return v.memory.hooked[n.Group] || n.Group == "" && slices.ContainsFunc(slices.Collect(maps.Keys(v.memory.hooked)), unseen)
}

func (d *decision) hooksOpen(n *snapshot.Node) bool {
	return d.hooksPass(gate.BeforeRoll, nil) && (!d.roll.retires(n) || d.hooksPass(gate.BeforeNode, n))
}

// hooksEndTurn has a node with no pod to move get both its calls too.
func (d *decision) hooksEndTurn(n *snapshot.Node) bool {
	return d.hooksOpen(n) && d.hooksPass(gate.AfterNode, n)
}

// hooksPass calls the hooks of one point, each once the one before it has passed. n is nil for the roll's own.
func (d *decision) hooksPass(when gate.When, n *snapshot.Node) bool {
	for i, hook := range d.roll.Hooks {
		if hook.When != when || d.roll.Calls == nil {
			continue
		}
		call := Call{Index: i}
		if n != nil {
			call = Call{i, n.Name, n.Instance, n.Object.Labels[corev1.LabelTopologyZone], n.InTurn()}
		}
		if slices.Contains(d.hooksAwaited, call) {
			return false
		}
		if !d.hookPasses(hook, call) {
			d.hooksAwaited = append(d.hooksAwaited, call)
			return false
		}
	}
	return true
}

func (d *decision) hookPasses(hook gate.Hook, call Call) bool {
	e := cmp.Or(d.roll.Calls.byCall[call], &exchange{began: d.now})
	if e.reply.Verdict == gate.Pass {
		return true
	}
	deadline, subject, detail := e.began.Add(hook.Timeout), hook.Name(call.Index), cmp.Or(e.reply.Detail, "it is being called")
	if call.Node != "" {
		subject += " for node " + call.Node
	}
	h := report.Barrier{Cause: report.HookRefused, Effect: report.Stops, Subject: subject, Remedy: "Mend what the hook objects to, or take it out of drain.hooks."}
	switch verdict := e.reply.Verdict; {
	case verdict == gate.Fail:
		h.Reason, h.Wording.Stop = subject+" refuses: "+detail, "stopped: a hook refuses"
	case verdict == gate.Unknown:
		h.Cause, h.Effect, h.Reason = report.HookUnknown, report.Stalls, subject+" gives no verdict: "+detail
		h.Remedy = "Make the hook answer, or take it out of drain.hooks."
	case verdict == gate.NotYet && !e.answeredAt.Before(deadline):
		h.Reason = subject + " has not passed within its timeout of " + report.Brief(hook.Timeout) + ": " + detail
		h.Wording.Stop, h.Remedy = "stopped: a hook has timed out", "Let the hook finish its work, or raise its timeout."
	default:
		h.Cause, h.Effect, h.Reason, h.Remedy = report.HookWaiting, report.Waits, "waiting for "+subject+": "+detail, "Wait until the hook passes."
		d.view.awaited(deadline)
	}
	if h.Effect > report.Waits && !d.hooksDecide {
		d.plan.Warnings = append(d.plan.Warnings, "The way back goes on although "+h.Reason)
		return true
	}
	retryAt := e.answeredAt.Add(e.reply.RetryAfter)
	if e.reply.Verdict == gate.NotYet { // its last chance is at the timeout, however long it asks for
		retryAt = Earliest(retryAt, deadline)
	}
	if h.Effect < report.Stops && !e.inFlight && d.due(retryAt) {
		d.plan.Calls = append(d.plan.Calls, call)
	}
	d.bar(h)
	return false
}
