package roll

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// hooks are one component's, from the first stage that a run takes its roll through until afterRoll.
type hooks struct {
	list          []gate.Hook
	forward, back *drain.Calls

	// These are those of the latest stage.
	reach gate.Reach
	event gate.Event
	log   report.Log
	// idle is true between the new Drain and the old.
	idle atomic.Bool
}

// hooksFor readies a stage's calls.
func (s *handover) hooksFor(ctx context.Context, roll *drain.Roll) (*hooks, error) {
	reach, err := s.world.Reach(ctx, s.route)
	if err != nil {
		return nil, err
	}
	entry, _ := s.coordinator.hooks.LoadOrStore(s.owner, &hooks{list: roll.Hooks, forward: drain.NewCalls(), back: drain.NewCalls()})
	h := entry.(*hooks)
	h.idle.Store(false)
	h.reach, h.log, roll.Calls = reach, s.log, h.forward
	h.event = gate.Event{Cluster: s.route.Cluster.Name, Stack: s.coordinator.Stack, Direction: "forward"}
	if original, ok := s.here().Original(); ok {
		h.event.OldGroup = original.Name
	}
	if s.successor != nil {
		h.event.NewGroup = s.successor.Name
	}
	if roll.Back {
		h.event.Direction, roll.Calls = "back", h.back
	}
	return h, nil
}

func (h *hooks) call(ctx context.Context, call drain.Call) gate.Reply {
	hook, event := h.list[call.Index], h.event
	event.Node, event.InstanceID, event.Zone = call.Node, call.Instance, call.Zone
	reply := hook.Call(ctx, h.reach, event)
	h.log.Hook(report.HookState{Index: call.Index, Hook: hook.Name(call.Index), When: hook.When, Node: call.Node, Verdict: reply.Verdict, Detail: reply.Detail})
	return reply
}

// awaitOldDrain notes that the run may end without coming back to an owner's roll.
func (c *Coordinator) awaitOldDrain(owner string) {
	if h, ok := c.hooks.Load(owner); ok {
		h.(*hooks).idle.Store(true)
	}
}

// Leave is for a run that ends, or is interrupted, between the new Drain and the old. Pulumi gives it five seconds.
func (c *Coordinator) Leave(ctx context.Context) {
	ended, end := context.WithCancel(ctx)
	end()
	var calls sync.WaitGroup
	for owner, h := range c.hooks.Range {
		if h.(*hooks).idle.Load() {
			calls.Go(func() { c.afterRoll(ended, owner.(string), ended.Err()) })
		}
	}
	calls.Wait()
}

// afterRoll calls those hooks, if the run has begun on an owner's roll. cause is how that has ended.
func (c *Coordinator) afterRoll(ctx context.Context, owner string, cause error) {
	entry, begun := c.hooks.LoadAndDelete(owner)
	if !begun {
		return
	}
	h, outcome := entry.(*hooks), report.Done
	if stop, ok := errors.AsType[*report.Stop](cause); ok {
		outcome = stop.Outcome()
	} else if cause != nil {
		outcome = report.Stopped
	}
	h.event.Outcome = string(outcome)
	for i, hook := range h.list {
		if hook.When != gate.AfterRoll {
			continue
		}
		if reply := h.insist(ctx, i); reply.Verdict != gate.Pass {
			h.log.Warning(hook.Name(i) + " has not passed: " + reply.Detail)
		}
	}
}

// maxSilences is how often afterRoll is tried with no answer.
const maxSilences = 3

// insist calls a hook until it is done, its timeout has passed, or the context has ended. It makes the first call in any case.
func (h *hooks) insist(ctx context.Context, index int) gate.Reply {
	ctx, cancel := context.WithTimeout(ctx, h.list[index].Timeout)
	defer cancel()
	for silences := 0; ; {
		reply := h.call(context.WithoutCancel(ctx), drain.Call{Index: index})
		if reply.Verdict == gate.Unknown {
			silences++
		}
		if reply.Verdict == gate.Pass || reply.Verdict == gate.Fail || silences == maxSilences || ctx.Err() != nil {
			return reply
		}
		h.log.InfoStatus("waiting for " + h.list[index].Name(index) + ": " + reply.Detail)
		if sleep(ctx, reply.RetryAfter); ctx.Err() != nil {
			return reply
		}
	}
}
