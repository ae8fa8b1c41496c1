package sim

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// A Plot is all that decides a random story.
type Plot struct {
	Seed     uint64
	Features []string
}

func (p Plot) has(feature string) bool { return slices.Contains(p.Features, feature) }

// PlotOf gives a seed a random subset of the features. Some seeds get few and some many, so that rare pairs meet often.
func PlotOf(seed uint64) Plot { return densePlotOf(seed, 1) }

// densePlotOf makes each feature so many times as likely, so that a mix of four or five comes up far more often.
// A good reason to stop would hide a needless stop, so half the seeds get fewer of those instead.
func densePlotOf(seed uint64, density float64) Plot {
	plot, dice := Plot{Seed: seed}, &World{seed: seed}
	share := []float64{0.05, 0.08, 0.12}[dice.chance("share", 0)%3]
	for _, f := range features() {
		weight := density
		if f.stops && dice.chance("calm", 0)%2 == 0 {
			weight = 1 / density
		}
		if float64(dice.chance("has "+f.name, 0)%10000)/10000 < share*f.odds*weight {
			plot.Features = append(plot.Features, f.name)
		}
	}
	return plot
}

// story is a plot as it is played. What a feature leaves to chance depends on the seed alone, so that others can be cut around it.
type story struct {
	*World
	Plot
	t        *testing.T
	features []feature

	stacks           []*Stack
	stack            *Stack
	workers, another *Component
	// An image or a user may break those that are deployed, but no add-on.
	deployed, addOns []*Workload
	// certainStops are the workloads that no wait can move.
	certainStops []*Workload
	// afterStart is done once the workloads run, relax before an update with no edit, and cures before the last update.
	afterStart, cures []func()
	relax             func()
	destroyed         bool
	// commands counts those that the edits have run.
	commands int
}

// Play runs a plot, and returns its faults and its whole timeline.
func (p Plot) Play(t *testing.T) (faults []Fault, timeline string) {
	w := play(t, p.Seed, func(t *testing.T, w *World) {
		s := &story{World: w, Plot: p, t: t, relax: func() {}, features: filter(features(), func(f feature) bool { return p.has(f.name) })}
		s.setUp()
		s.edit()
		s.heal()
	})
	return w.judge.faults, retell(w.timeline, len(w.timeline))
}

// Shrink drops features for as long as the story still has a breach, and returns that with the fault.
func (p Plot) Shrink(t *testing.T, fault Fault) (Plot, Fault) {
	for shrunk := true; shrunk; {
		shrunk = false
		for _, feature := range p.Features {
			smaller := Plot{p.Seed, without(p.Features, feature)}
			faults, _ := smaller.Play(t)
			if i := slices.IndexFunc(faults, func(f Fault) bool { return f.Breach == fault.Breach }); i >= 0 {
				p, fault, shrunk = smaller, faults[i], true
			}
		}
	}
	return p, fault
}

func (s *story) pick(subject string, among int) int { return int(s.chance(subject, 0) % uint64(among)) }

func (s *story) say(format string, args ...any) { s.read(func() { s.tell(format, args...) }) }

func (s *story) components() (all []*Component) {
	for _, stack := range s.stacks {
		all = append(all, stack.Components...)
	}
	return all
}

func (s *story) each(apply func(*Component)) {
	for _, c := range s.components() {
		apply(c)
	}
}

func (s *story) any(subject string) *Component {
	return s.components()[s.pick(subject, len(s.components()))]
}

// second is the stack's other component.
func (s *story) second() *Component {
	if s.another == nil {
		s.another = s.stack.Add(&Component{Name: "batch"})
	}
	return s.another
}

func (s *story) declared(name string, wl Workload) *Workload {
	wl.Name = name
	s.deployed = append(s.deployed, &wl)
	return &wl
}

func (s *story) run(name string, wl Workload) *Workload { return s.Run(s.declared(name, wl)) }

func (s *story) setUp() {
	s.stack = s.NewStack("prod")
	s.stacks, s.workers = []*Stack{s.stack}, s.stack.Add(&Component{Name: "workers"})
	if s.has("retire") || s.has("remove") {
		s.second()
	}
	for _, f := range s.features {
		if f.shape != nil {
			f.shape(s)
		}
	}
	if s.has("alarm") {
		s.each(func(c *Component) {
			c.Drain["gates"] = []any{map[string]any{"alarm": AlarmName, "wait": s.pick("gate waits", 3) == 0}}
		})
	}
	if s.has("hook-refuses") {
		s.addHooks()
	}
	for _, stack := range s.stacks {
		stack.Up().Succeeds(s.t)
	}
	s.together(func() {
		s.run("web", Workload{Replicas: 3})
		for _, f := range s.features {
			if f.deploy != nil {
				f.deploy(s)
			}
		}
	})
	for _, then := range s.afterStart {
		then()
	}
	if s.has("never-restarts") { // a removal goes by the settings in state
		s.stack.Up().Succeeds(s.t)
	}
	s.read(func() { s.timeline, s.began = nil, time.Now() })
	s.say("the cluster has %s", s.describe())
}

func (s *story) describe() string {
	var parts []string
	s.read(func() {
		for _, g := range s.groups {
			parts = append(parts, g.describe())
		}
	})
	return strings.Join(parts, "; ")
}

// edit makes the story's edits one after another. A destroy is the last.
func (s *story) edit() {
	edits := filter(s.features, func(f feature) bool { return f.edit != nil })
	order := func(f feature) int {
		return s.pick("order of "+f.name, 100) + map[string]int{"roll": -60, "revert": 50, "keep-old": 50, "abort": 50, "up-again": 50, "destroy": 1000}[f.name]
	}
	slices.SortFunc(edits, func(a, b feature) int { return order(a) - order(b) })
	needsARoll := func(f feature) bool {
		return slices.Contains([]string{"revert", "keep-old", "abort", "up-again", "lower-min"}, f.name)
	}
	if len(edits) == 0 || needsARoll(edits[0]) {
		s.roll()
	}
	for _, f := range edits {
		time.Sleep(time.Duration(s.pick("wait before "+f.name, 600)) * time.Second)
		f.edit(s)
	}
}

// up runs the command that the program calls for on every stack, at once or in turn, with whatever is to befall this one.
func (s *story) up() (first Result) {
	s.commands++
	if s.has("window") {
		s.setWindows()
	}
	if s.has("refresh") && s.commands > 1 {
		s.stack.Refresh()
	}
	certain := s.mustStop()
	runs := []*Run{s.stack.Start(s.command(s.stack))}
	for _, f := range s.features {
		if f.befall == nil || s.commands != 1+s.pick("command of "+f.name, 5)/3 {
			continue
		}
		// A write of 0 is the command's start.
		write, delay := max(0, s.pick("write of "+f.name, 36)-6), time.Duration(s.pick("delay of "+f.name, 2)*s.pick("wait of "+f.name, 90_000))
		if f.lasts && s.pick("from the start "+f.name, 3) == 0 {
			write, delay = 0, 0
		}
		runs[0].AtWrite(write, delay*time.Millisecond, func() { f.befall(s, runs[0]) })
	}
	for _, stack := range s.stacks[1:] {
		if s.pick("one stack after the other", 2) == 0 {
			runs[0].Wait()
		}
		runs = append(runs, stack.Start(s.command(stack)))
	}
	for _, r := range runs {
		if result := r.Wait(); result.Err != nil && s.calm() && !s.mayPause(result) && !s.mayKeepReturning(result) {
			s.do(func() { s.judge.fault(NeedlessStop, "nothing is wrong, and %s has failed", r) })
		}
	}
	if certain && s.certainStops[0].Replicas > 0 && runs[0].created && runs[0].result.Err != nil {
		s.do(func() {
			s.judge.fault(LateRefusal, "%s could never move, and a group was created all the same", s.certainStops[0])
		})
	}
	return runs[0].result
}

func (s *story) command(stack *Stack) string {
	if s.destroyed && stack == s.stack {
		return "destroy"
	}
	return "up"
}

// setWindows has the window be closed as a command begins, or close some minutes into it.
func (s *story) setWindows() {
	closes := time.Now().Truncate(time.Minute).Add(time.Duration(s.chance("window", int64(s.commands))%16-4) * time.Minute)
	s.each(func(c *Component) { c.Window = &Window{From: closes.Add(-12 * time.Hour), To: closes} })
	s.say("drain.windows closes in %s", time.Until(closes).Round(time.Second))
}

// mustStop reports whether the first roll of the one group there is has a pod that can never move.
func (s *story) mustStop() bool {
	blind := s.has("api-outage") || s.has("aws-outage")
	return len(s.certainStops) > 0 && s.commands == 1 && len(s.components()) == 1 && !s.has("karpenter-nodes") && !blind
}

// mayPause excuses a run that found a hold at its first look, and a roll that such a hold has kept until its size was 0.
func (s *story) mayPause(result Result) bool {
	return s.has("hold") && (result.names("paused: it is on hold") || s.workers.Size == 0 && result.names("has no node for the pods that have to move"))
}

// mayKeepReturning excuses a stop for a pod that tolerates the cordon, where the nodes that stay are not the emptiest.
func (s *story) mayKeepReturning(result Result) bool {
	noneIsNew := slices.ContainsFunc([]string{"shrink", "max-and-back", "grow-and-back", "retire", "remove"}, s.has)
	anotherIsEmptied := s.has("no-spare") && s.hasSeveralGroups() || s.has("serial") && s.another != nil
	return result.names("[pod-returns]") && (noneIsNew || anotherIsEmptied)
}

// calm reports whether nothing in the story gives a command a good reason to fail.
func (s *story) calm() bool {
	if s.has("load-grows") && slices.ContainsFunc([]string{"shrink", "max-and-back", "grow-and-back"}, s.has) {
		return false // the surplus that was chosen may no longer leave the zones even
	}
	mayStop := func(wl *Workload) bool { return s.mayLackRoom(wl) || s.awaitsOthersHooks(wl) }
	return !s.hasReasonToStop() && !slices.ContainsFunc(s.deployed, mayStop)
}

func (s *story) hasReasonToStop() bool {
	return slices.ContainsFunc(s.features, func(f feature) bool { return f.stops })
}

// awaitsOthersHooks reports whether a primary may wait for replicas that only another roll can call the hooks for, while that roll waits for this one.
func (s *story) awaitsOthersHooks(wl *Workload) bool {
	return wl.HasPrimary && (s.has("hooks") || s.has("hook-refuses")) && s.hasSeveralGroups()
}

func (s *story) hasSeveralGroups() bool { return s.another != nil || len(s.stacks) > 1 }

// mayLackRoom reports whether an edit of the story may leave a workload's pod with nowhere to go, which is a good reason to stop.
func (s *story) mayLackRoom(wl *Workload) bool {
	hasAny := func(features ...string) bool { return slices.ContainsFunc(features, s.has) }
	fewerNodes := hasAny("shrink", "max-and-back", "grow-and-back", "retire", "remove", "one-node", "autoscaler", "marked-autoscaler")
	beside := s.has("destroy") && hasAny("karpenter-nodes", "second-stack")
	switch {
	case wl.WorksIn != "": // it may have worked on every old node, and on no new one
		return fewerNodes
	case !wl.replaced():
		return false
	case s.has("retire") && hasAny("remove", "autoscaler", "marked-autoscaler"): // no node may be left
		return true
	case s.has("no-spare") && fewerNodes: // any pod may have to wait for the next node
		return true
	case wl.Volume:
		return fewerNodes || beside || hasAny("no-spare", "waves")
	case wl.OnePerNode || wl.HostPort > 0:
		// A pod that had no node may get one from an attempt or a growth, and then have to give it up.
		startsSmall := hasAny("one-node", "autoscaler", "marked-autoscaler") && (s.hasReasonToStop() || hasAny("remove", "grow-and-back"))
		return hasAny("shrink", "max-and-back", "retire", "no-spare") || beside || startsSmall || wl.HostPort > 0 && fewerNodes
	case wl.Selects != nil:
		return hasAny("retire", "remove") || beside
	}
	return false
}

// maxAdvice is how many stops in a row may each name another thing to mend.
const maxAdvice = 2

// finish runs the one command that a stack may still need, and one more for an edit that has had to wait for a roll.
func (s *story) finish(stack *Stack) bool {
	last := stack.runs[len(stack.runs)-1]
	for again := last.result.Err != nil || s.has("window") || s.has("canary") || last.result.hasPostponed(); again; again = last.result.hasPostponed() {
		last = stack.Start(s.command(stack))
		for i := 0; i < maxAdvice && (!s.calm() || s.mayKeepReturning(last.Wait())) && s.followAdvice(stack, last.Wait()); i++ {
			time.Sleep(5 * time.Minute) // for a node to join
			last = stack.Start(s.command(stack))
		}
		if last.Wait().Err != nil || len(stack.runs) > 2*s.commands+5 {
			s.do(func() { s.judge.fault(NoProgress, "all is mended, and %s has not finished", last) })
			return false
		}
	}
	return true
}

// hasPostponed reports whether a run has left an edit to a later one.
func (r Result) hasPostponed() bool {
	return r.names("keeps its sizes for now") || r.names("keeps its nodes for now")
}

// followAdvice mends what earlier stops have left, and that no roll can get past by itself. It reports whether a stop was for any such thing.
func (s *story) followAdvice(stack *Stack, stop Result) (mended bool) {
	for _, wl := range filter(s.deployed, func(wl *Workload) bool { return stop.Err != nil && !wl.deleted }) {
		// Nothing steers a pod that tolerates everything away from empty cordoned nodes. And a pod that was broken all along looks new once it has been made again.
		// A DaemonSet that works in one zone fails on a greater share of the new nodes, if an accident has changed the old ones' zones.
		looksWorse := wl.Broken > 0 || wl.WorksIn != "" && s.has("reclaim")
		if wl.ToleratesAll && stop.names("[pod-returns]") || (looksWorse || s.awaitsOthersHooks(wl)) && stop.names(wl.Namespace+"/"+wl.Name) {
			s.Delete(wl)
			mended = true
		}
	}
	hasCrashed := func(wl *Workload) bool { return !wl.crashedAt.IsZero() }
	if stop.names("restarted during the soak") && (s.has("bad-image") || slices.ContainsFunc(s.deployed, hasCrashed)) { // before the mending
		mended = true
	}
	for _, other := range s.stacks {
		if last := other.runs[len(other.runs)-1]; other != stack && last.result.Err != nil && s.has("hooks") && stop.names("[load-balancer]") {
			other.Start(s.command(other)).Wait() // it has cut a target off, and only it can call the hooks for that node
			mended = true
		}
	}
	for _, c := range filter(stack.Components, func(*Component) bool { return stop.Err != nil && s.command(stack) == "up" }) {
		var groups []*group
		s.do(func() {
			groups = s.groupsOf(c)
			for _, g := range groups {
				if g.desired == 0 && stop.names(g.name, "raise its size in AWS") { // an autoscaler or the program has emptied it
					must(g, s.World.resize(g, -1, 1, -1))
					c.autoscaled, mended = true, true
				}
			}
		})
		if c.Size == 0 && stop.names("has no node for the pods that have to move") { // a failed attempt is in state, so even a revert rolls
			c.Size, mended = 1, true
		}
		if c.Drain["maxExtraNodes"] == 0 && len(groups) > 2 && stop.names("raise", "drain.maxExtraNodes") { // every node may be cordoned
			c.Drain["maxExtraNodes"], mended = 1, true
		}
	}
	return mended
}

// giveSuccessorANode does as the stop advises, when a size of 0 or an autoscaler has left a roll nothing to move to.
func (s *story) giveSuccessorANode(c *Component) {
	s.do(func() {
		groups := s.groupsOf(c)
		if len(groups) == 0 {
			return
		}
		newest := groups[len(groups)-1]
		switch rolls := len(groups) > 1 || newest.image != c.Image || newest.managed != nil && newest.role != c.roleARN(); {
		case rolls && c.Size == 0:
			c.Size = 1
		case len(groups) > 1 && newest.desired == 0 && s.autoscaling && !newest.wasBornSmall():
			must(newest, s.World.resize(newest, -1, 1, -1))
		}
	})
}

// wasBornSmall is true of a group that waves grow. A limit that the whole group fits in makes none.
func (g *group) wasBornSmall() bool {
	return strings.Contains(g.ownTags()["eksroll.io/declared"], "waves=")
}

// heal ends all that is wrong. One update must then finish whatever is left, and leave the stacks as their programs say.
func (s *story) heal() {
	time.Sleep(10 * time.Minute) // for the outages and the holds
	s.say("all that was wrong is mended")
	for _, cure := range s.cures {
		cure()
	}
	for _, wl := range filter(slices.Concat(s.deployed, s.addOns), s.mayLackRoom) {
		s.Delete(wl)
	}
	for _, wl := range s.deployed {
		if wl.Webhook && !wl.deleted && !wl.unluckyAt.IsZero() && s.Tally(wl).Ready == 0 { // it would have to admit its own next pod
			s.Delete(wl)
		}
	}
	s.Alarm(false)
	s.AnswerHooks(nil)
	s.NeverJoin(false)
	s.NoCapacity(false)
	s.Withdraw()
	if window := s.workers.Window; window != nil && (s.destroyed || s.has("remove")) { // those go by the windows in state
		time.Sleep(time.Until(window.From.Add(24 * time.Hour)))
	}
	s.each(func(c *Component) { c.Window = nil; delete(c.Drain, "abort"); delete(c.Drain, "pauseAfter") })
	s.t.Setenv("EKSROLL_RETRY", "1")
	time.Sleep(recovery)
	s.each(s.giveSuccessorANode)
	for _, stack := range s.stacks {
		if !s.finish(stack) {
			return
		}
	}
	time.Sleep(recovery) // for Auto Scaling to even the zones out
	for _, stack := range s.stacks {
		stack.ExpectAtRest()
	}
}
