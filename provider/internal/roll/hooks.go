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

// hookedRoll is one component's roll, from the first stage that a run takes it through until afterRoll.
type hookedRoll struct {
	forward, back *drain.Calls
	// running counts its stages under way. In a teardown, each generation's Drain has one.
	running atomic.Int32
	latest  atomic.Pointer[hooks]
}

// hooks calls those of one stage.
type hooks struct {
	list  []gate.Hook
	reach gate.Reach
	event gate.Event
	log   report.Log
}

// hooksFor readies a stage's calls. Call done when that has ended.
func (s *handover) hooksFor(ctx context.Context, roll *drain.Roll) (h *hooks, done func(), err error) {
	h = &hooks{list: roll.Hooks, log: s.log}
	if h.reach, err = s.world.Reach(ctx, s.route); err != nil {
		return nil, nil, err
	}
	entry, _ := s.coordinator.hooked.LoadOrStore(s.owner, &hookedRoll{forward: drain.NewCalls(), back: drain.NewCalls()})
	whole := entry.(*hookedRoll)
	whole.running.Add(1)
	roll.Calls = whole.forward
	h.event = gate.Event{Cluster: s.route.Cluster.Name, Stack: s.coordinator.Stack, Direction: "forward"}
	if original, ok := s.here().Original(); ok {
		h.event.OldGroup = original.Name
	}
	if s.successor != nil {
		h.event.NewGroup = s.successor.Name
	}
	if roll.Back {
		h.event.Direction, roll.Calls = "back", whole.back
	}
	whole.latest.Store(h)
	return h, func() { whole.running.Add(-1) }, nil
}

func (h *hooks) call(ctx context.Context, call drain.Call) gate.Reply {
	hook, event := h.list[call.Index], h.event
	event.Node, event.InstanceID, event.Zone = call.Node, call.Instance, call.Zone
	reply := hook.Call(ctx, h.reach, event)
	h.log.Hook(report.HookState{Index: call.Index, Hook: hook.Name(call.Index), When: hook.When, Node: call.Node, Verdict: reply.Verdict, Detail: reply.Detail})
	return reply
}

// Leave is for a run that ends, or is interrupted, between two stages, as after the new Drain. Pulumi gives it five seconds.
func (c *Coordinator) Leave(ctx context.Context) {
	c.leaving.Lock() // the end of a run must wait for the calls of its Ctrl-C
	defer c.leaving.Unlock()
	ended, end := context.WithCancel(ctx)
	end()
	var calls sync.WaitGroup
	for owner := range c.hooked.Range {
		calls.Go(func() { c.afterRoll(ended, owner.(string), ended.Err()) })
	}
	calls.Wait()
}

// afterRoll calls those hooks, if the run has begun on an owner's roll and no stage is under way. cause is how that has ended.
func (c *Coordinator) afterRoll(ctx context.Context, owner string, cause error) {
	entry, _ := c.hooked.Load(owner)
	whole, begun := entry.(*hookedRoll)
	if !begun || whole.running.Load() > 0 || whole.latest.Load() == nil || !c.hooked.CompareAndDelete(owner, whole) {
		return
	}
	h, outcome := *whole.latest.Load(), report.Done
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
