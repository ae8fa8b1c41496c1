package sim

import (
	"net/http"
	"time"
)

// edits has what people do to the program. A story with none of these rolls.
func edits() []feature {
	return []feature{
		{name: "roll", odds: 5, edit: (*story).roll},
		{name: "new-role", odds: 0.5, edit: func(s *story) { s.say("the node role is replaced"); s.workers.Role++; s.up() }},
		{name: "upgrade", odds: 0.5, edit: func(s *story) {
			s.say("the package is upgraded")
			if s.stack.Version++; s.pick("upgrade", 2) == 0 {
				s.roll()
			} else {
				s.idleUp()
			}
		}},
		{name: "shrink", odds: 2, edit: func(s *story) { s.resize(max(1, s.workers.Size-1-s.pick("shrink", 2))) }},
		{name: "grow-and-back", odds: 0.7, edit: func(s *story) {
			size := s.workers.Size
			s.resize(size + 2)
			time.Sleep(5 * time.Minute)
			s.resize(size)
		}},
		{name: "max-and-back", odds: 0.7, edit: func(s *story) {
			c := s.workers
			c.Max, c.Size, c.autoscaled = max(1, c.Size-1), min(c.Size, max(1, c.Size-1)), true
			for _, c.Max = range []int{c.Max, 10} {
				c.Min = min(c.Min, c.Max)
				s.say("maxSize is set to %d", c.Max)
				s.up()
			}
		}},
		{name: "lower-min", odds: 0.7, edit: func(s *story) {
			s.workers.Min = s.pick("lower-min", max(1, s.workers.Min))
			s.say("minSize is set to %d", s.workers.Min)
			s.up()
		}},
		{name: "retire", odds: 0.7, edit: func(s *story) { s.resize(0) }},
		{name: "remove", odds: 1, edit: func(s *story) {
			s.say("%s is removed from the program", s.second().Name)
			s.stack.Remove(s.second())
			s.up()
		}},
		{name: "revert", odds: 1.5, edit: func(s *story) {
			s.say("the edits are reverted")
			s.each(func(c *Component) { c.Image = 1; delete(c.Drain, "abort") })
			s.up()
		}},
		{name: "keep-old", odds: 2, edit: (*story).keepOld},
		{name: "abort", odds: 1, stops: true, edit: func(s *story) {
			s.say("drain.abort is set")
			s.each(func(c *Component) { c.Drain["abort"] = true })
			s.up()
		}},
		{name: "third-image", odds: 0.5, edit: func(s *story) { s.say("the image is set to 3"); s.workers.Image = 3; s.up() }},
		{name: "up-again", odds: 1.5, edit: func(s *story) { s.relax(); s.up() }},
		{name: "destroy", odds: 1, edit: func(s *story) { s.destroyed = true; s.up() }},
	}
}

func (s *story) roll() {
	s.say("the image is set to 2")
	s.each(func(c *Component) { c.Image = 2 })
	s.up()
}

// keepOld goes back by that command, if a roll has stopped and nothing but the image has changed.
func (s *story) keepOld() {
	var oldest *group
	s.read(func() { oldest = append(s.groupsOf(s.workers), nil)[0] })
	if oldest != nil && !s.has("new-role") && s.stack.KeepOld(s.workers) {
		s.workers.Image = oldest.image
		s.up()
	}
}

func (s *story) resize(size int) {
	s.say("the size of %s is set to %d", s.workers.Name, size)
	s.workers.Size, s.workers.Min, s.workers.Max = size, min(s.workers.Min, size), max(s.workers.Max, size)
	s.up()
}

// idleUp is an update that has nothing to do, unless an earlier one has left something undone.
func (s *story) idleUp() {
	last := s.stack.runs[len(s.stack.runs)-1].Wait()
	if result := s.up(); result.Writes > 0 && s.calm() && last.Err == nil && !last.hasPostponed() {
		s.do(func() { s.judge.fault(NeedlessWrite, "an update with no edit made %d changes", result.Writes) })
	}
}

// mishaps has what may befall a run at any step.
func mishaps() []feature {
	lasting := func(name string) func(*story) time.Duration {
		return func(s *story) time.Duration { return time.Duration(20+s.pick(name, 500)) * time.Second }
	}
	return []feature{
		{name: "ctrl-c", odds: 2, stops: true, befall: func(_ *story, r *Run) { r.Interrupt() }},
		{name: "kill", odds: 2, stops: true, befall: func(_ *story, r *Run) { r.Kill() }},
		{name: "hold", odds: 1, befall: func(s *story, _ *Run) {
			s.Ask(s.workers, "hold")
			time.AfterFunc(lasting("hold")(s), func() {
				var outage time.Duration // which keeps kubectl out too
				s.read(func() { outage = time.Until(s.apiBackAt) })
				if outage > 0 {
					time.Sleep(outage + time.Minute)
				}
				s.Withdraw()
			})
		}},
		{name: "abort-request", odds: 1, stops: true, befall: func(s *story, _ *Run) { s.Ask(s.any("abort-request"), "abort") }},
		{name: "alarm", odds: 1.5, stops: true, befall: func(s *story, _ *Run) { s.Alarm(true) }},
		{name: "hook-refuses", odds: 0.7, stops: true, lasts: true, befall: func(s *story, _ *Run) {
			s.AnswerHooks(func(HookCall) int { return []int{0, http.StatusConflict}[s.pick("hook-refuses", 2)] })
		}},
		{name: "api-outage", odds: 1, stops: true, lasts: true, befall: func(s *story, _ *Run) { s.CutAPI(lasting("api-outage")(s)) }},
		{name: "aws-outage", odds: 0.7, stops: true, lasts: true, befall: func(s *story, _ *Run) { s.CutAWS(lasting("aws-outage")(s)) }},
		{name: "never-join", odds: 1, stops: true, lasts: true, befall: func(s *story, _ *Run) { s.NeverJoin(true) }},
		{name: "no-capacity", odds: 0.5, stops: true, lasts: true, befall: func(s *story, _ *Run) { s.NoCapacity(true) }},
		{name: "reclaim", odds: 1, stops: true, befall: func(s *story, _ *Run) { s.Reclaim(s.workers) }},
		{name: "load-grows", odds: 1, befall: func(s *story, _ *Run) { s.Surge(s.workers) }},
		{name: "scaled-to-zero", odds: 0.5, befall: func(s *story, _ *Run) { s.scaleSinglesToZero() }},
		// These two are no events. They bear on every command.
		{name: "window", odds: 1.5, stops: true},
		{name: "refresh", odds: 1.5},
	}
}

func (s *story) scaleSinglesToZero() {
	for _, wl := range s.deployed {
		if wl.Kind == Deployment && wl.Replicas == 1 && !wl.Webhook {
			s.Edit(wl, func() {
				s.tell("someone scales %s to 0", wl)
				wl.Replicas, wl.unluckyAt = 0, time.Now()
				s.deleteBalancer(wl)
			})
		}
	}
}
