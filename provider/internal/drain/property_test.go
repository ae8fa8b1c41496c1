package drain

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Seeded, so that CI is repeatable. Pass -rapid.seed=0 -rapid.checks=10000 to explore.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
}

// Over random clusters, with lagging watches, lost answers, restarts and one or two rolls at once,
// be they forced, early or teardowns: no floor is ever broken, no more nodes lose pods at once than the pace allows, and a roll that can finish does.
func TestNoFloorBreaksAndRollsFinish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { randomSimulation(t).play() })
}

// play takes random steps, and then all that are left.
func (s *simulation) play() {
	for range rapid.IntRange(0, 400).Draw(s.t, "turbulence") {
		actions := s.possibleActions()
		if rapid.IntRange(0, 60).Draw(s.t, "restart") == 0 {
			actions = []func(){s.restart}
		}
		actions[rapid.IntRange(0, len(actions)-1).Draw(s.t, "action")%len(actions)]()
		s.checkFloors()
	}
	s.flaky = false
	s.restart()
	for round := 0; len(s.running) > 0; round++ {
		if round > 2000 {
			s.t.Fatalf("no end: %v", report.Summarize(Decide(s.cluster, s.memory, s.observed(s.running[0]), s.now).Blockers))
		}
		s.sync()
		for _, action := range s.possibleActions() {
			action()
			s.checkFloors()
		}
		s.running = slices.DeleteFunc(s.running, s.ends)
	}
	s.checkOutcome()
}

type simulation struct {
	*world
	t     *rapid.T
	rolls []Roll
	// running are those that have not ended in this run, and clocks tell when each has stalled.
	running []Roll
	clocks  map[string]*StallClock
	stopped bool
	// startup is how long a pod takes to become Ready.
	startup time.Duration
	// broken is an app whose new pods never get Ready, or nil.
	broken   *app
	flaky    bool
	requests []func()
	// began is how many pods each app had serving at the start, and spawned how many it has made since.
	began, spawned map[string]int
	// availableAt is when each replacement that is Ready has been so for its minReadySeconds.
	availableAt map[types.UID]time.Time
	// fleet is nil unless the one roll goes in waves.
	fleet *fleet
}

func newSimulation(t *rapid.T, newNodes int) *simulation {
	return &simulation{
		world: newWorld(0, newNodes), t: t, flaky: true, began: map[string]int{}, spawned: map[string]int{}, availableAt: map[types.UID]time.Time{},
	}
}

func randomSimulation(t *rapid.T) *simulation {
	s := newSimulation(t, rapid.IntRange(1, 3).Draw(t, "new nodes"))
	groups := []string{"old", "elder"}[:rapid.IntRange(1, 2).Draw(t, "rolls")]
	var old []string
	for _, group := range groups {
		for i := range rapid.IntRange(1, 4).Draw(t, "old nodes") {
			old = append(old, fmt.Sprint(group, "-", i))
			s.addNode(old[len(old)-1], group)
		}
		roll := s.randomRoll(group)
		switch rapid.SampledFrom([]string{"whole", "whole", "early", "teardown"}).Draw(t, "course") {
		case "early":
			roll.Early, roll.Force = true, false
		case "teardown":
			roll.Teardown, roll.New = &Teardown{}, nil
		}
		s.rolls = append(s.rolls, roll)
	}
	s.addRandomApps(old, true)
	if s.rolls[0].Early {
		s.add(web.named("follower").with(pinned), "old-0")
		s.began["follower"] = 1
	}
	s.begin()
	return s
}

func (s *simulation) randomRoll(group string) Roll {
	t, roll := s.t, s.roll
	roll.Old, roll.Ledger, roll.MaxUnavailable = named(group), &Ledger{}, rapid.IntRange(1, 4).Draw(t, "pace")
	roll.Surge, roll.Settle = rapid.Bool().Draw(t, "surge"), time.Duration(rapid.IntRange(0, 2).Draw(t, "settle"))*time.Second
	roll.NoSurge = !roll.Surge && rapid.Bool().Draw(t, "no surge")
	// One move fits in a stall, and two do not.
	roll.StallTimeout, roll.Force = 18*time.Second, rapid.Bool().Draw(t, "force")
	return roll
}

func (s *simulation) addRandomApps(old []string, mayBeSick bool) {
	t := s.t
	for i := range rapid.IntRange(1, 4).Draw(t, "apps") {
		nodes := rapid.SliceOfN(rapid.SampledFrom(old), 1, 5).Draw(t, "placement")
		a := app{name: fmt.Sprint("app", i), kind: rapid.SampledFrom([]string{snapshot.KindDeployment, snapshot.KindStatefulSet, "Kafka"}).Draw(t, "kind")}
		if a.kind == snapshot.KindDeployment {
			a.step = rapid.IntRange(1, 3).Draw(t, "step")
			a.maxSurge = rapid.IntRange(1, 3).Draw(t, "maxSurge")
		}
		if rapid.Bool().Draw(t, "budgeted") {
			a = a.budget(rapid.IntRange(0, len(nodes)-1).Draw(t, "minAvailable"))
		}
		a.parallel = rapid.Bool().Draw(t, "parallel")
		if a.kind != "Kafka" {
			a.minReady = time.Duration(rapid.IntRange(0, 2).Draw(t, "minReadySeconds")) * time.Second
		} else if i > 0 && len(nodes) > 1 && (a.minAvailable == nil || *a.minAvailable > 0) { // app0 may be broken
			a.hasPrimary = rapid.IntRange(0, 3).Draw(t, "a primary") > 0
		}
		s.add(a, nodes...)
		s.began[a.name] = len(nodes)
		if mayBeSick && len(nodes) > 1 && !a.hasPrimary && rapid.IntRange(0, 2).Draw(t, "a pod that its node made sick") == 0 {
			s.editPod(fmt.Sprint(a.name, "-", rapid.IntRange(0, len(nodes)-1).Draw(t, "which")), unready)
			s.began[a.name]--
		}
	}
}

// begin takes the rolls to where their drains start.
func (s *simulation) begin() {
	s.startup = rapid.SampledFrom([]time.Duration{0, 0, 8 * time.Second}).Draw(s.t, "startup")
	// A roll that a bad image stops would rightly keep the replica that the other's primary waits for.
	entangled := len(s.rolls) > 1 && slices.ContainsFunc(slices.Collect(maps.Values(s.apps)), func(a *app) bool { return a.hasPrimary })
	if rapid.IntRange(0, 4).Draw(s.t, "bad image") == 0 && !entangled {
		s.broken = s.apps["app0"]
	}
	s.sync()
	s.now = s.now.Add(time.Minute) // the first pods are available
	// Every old group is cordoned when its successor arrives, before any is drained.
	for _, roll := range s.rolls {
		s.roll = s.observed(roll)
		s.roll.Stage = Close
		s.run()
	}
	s.restart()
}

// restart is a kill -9 and the next `pulumi up`. Requests under way are lost.
func (s *simulation) restart() {
	s.sync()
	s.memory, s.requests, s.running, s.clocks = NewMemory(), nil, slices.Clone(s.rolls), map[string]*StallClock{}
	for _, roll := range s.rolls {
		s.clocks[roll.Old[0].Name] = NewStallClock(roll, s.now)
		s.memory.Begin(s.cluster, s.observed(roll), s.now)
	}
}

func (s *simulation) possibleActions() (actions []func()) {
	for _, roll := range s.running {
		actions = append(actions, func() { s.decide(roll) })
	}
	actions = append(actions, func() { s.now = s.now.Add(700 * time.Millisecond) })
	for i, request := range s.requests {
		if request != nil {
			actions = append(actions, func() { s.requests[i] = nil; request() })
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(s.queues)) {
		actions = append(actions, func() { s.deliver(kind) })
	}
	actions = append(actions, s.fleetActions()...)
	owned := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		p := s.pods[name]
		a := s.apps[p.Labels["app"]]
		if len(p.OwnerReferences) > 0 && (p.DeletionTimestamp == nil || a.kind != snapshot.KindDeployment) {
			owned[a.name]++ // only a ReplicaSet replaces a pod that is still terminating
		}
		switch {
		case p.DeletionTimestamp != nil:
			actions = append(actions, func() { s.remove(name) })
		case p.Spec.NodeName == "":
			actions = append(actions, func() { s.editPod(name, func(p *corev1.Pod) { p.Spec.NodeName = "new-0" }) })
		case len(p.Status.Conditions) == 0 && a != s.broken && p.Spec.NodeName == "new-0" && s.now.Sub(p.CreationTimestamp.Time) >= s.startup:
			actions = append(actions, func() { s.editPod(name, ready); s.availableAt[p.UID] = s.now.Add(a.minReady) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.apps)) {
		if a := s.apps[name]; owned[name] < a.replicas && s.maySpawn(a) {
			actions = append(actions, func() { s.spawn(a); s.spawned[name]++ })
		} else if a.hasPrimary {
			actions = append(actions, func() { s.handOver(a) })
		}
	}
	return actions
}

// maySpawn has an ordered StatefulSet wait for the pods before the one that is missing.
func (s *simulation) maySpawn(a *app) bool {
	for i := 0; a.kind == snapshot.KindStatefulSet && !a.parallel; i++ {
		p := s.pods[fmt.Sprint(a.name, "-", i)]
		if p == nil || len(p.Status.Conditions) == 0 || p.DeletionTimestamp != nil {
			return p == nil
		}
	}
	return true
}

func (s *simulation) decide(roll Roll) {
	plan := Decide(s.cluster, s.memory, s.observed(roll), s.now)
	s.memory.Sent(s.cluster, plan, s.now)
	roll.Ledger.Record(s.cluster, plan)
	s.resize(plan)
	send := func(apply func() error, answer func(error)) {
		s.requests = append(s.requests, func() {
			fate := "answered"
			if s.flaky {
				fate = rapid.SampledFrom([]string{"answered", "answered", "answered", "request lost", "answer lost"}).Draw(s.t, "fate")
			}
			err := errors.New(fate)
			switch fate {
			case "answered":
				err = apply()
			case "answer lost":
				_ = apply()
			}
			answer(err)
		})
	}
	for _, mark := range plan.Marks {
		send(func() error { s.applyMark(mark); return nil }, func(err error) { s.memory.Marked(mark, err, s.now) })
	}
	for _, move := range plan.Moves {
		send(func() error { return s.applyMove(move) }, func(err error) { s.memory.Moved(move, err, s.now) })
	}
}

func (s *simulation) available(a *app) int {
	return s.serving(a) - countFunc(slices.Collect(maps.Values(s.pods)), func(p *corev1.Pod) bool {
		return p.Labels["app"] == a.name && s.availableAt[p.UID].After(s.now)
	})
}

// checkPace leaves out unready pods, which may go out of turn.
func (s *simulation) checkPace() {
	for _, roll := range s.rolls {
		losing := map[string]bool{}
		for _, p := range s.pods {
			if p.DeletionTimestamp != nil && len(p.Status.Conditions) > 0 && strings.HasPrefix(p.Spec.NodeName, roll.Old[0].Name) {
				losing[p.Spec.NodeName] = true
			}
		}
		if len(losing) > roll.MaxUnavailable {
			s.t.Fatalf("%v are losing pods, at a pace of %d", losing, roll.MaxUnavailable)
		}
	}
}

func (s *simulation) checkFloors() {
	s.checkPace()
	alwaysSurges := !slices.ContainsFunc(s.rolls, func(r Roll) bool { return !r.Surge })
	for name, a := range s.apps {
		if s.forced(a) {
			continue
		}
		floor := s.began[name] - a.step
		switch {
		case alwaysSurges && a.kind == snapshot.KindDeployment:
			floor = s.began[name]
		case a.minAvailable != nil && a.kind != snapshot.KindStatefulSet:
			floor = *a.minAvailable
		}
		if s.available(a) < floor {
			s.t.Fatalf("%s has %d pods available, below its floor of %d", name, s.available(a), floor)
		}
		if alwaysSurges && s.serving(a) > a.replicas+a.maxSurge {
			s.t.Fatalf("%s has %d pods serving, past its maxSurge", name, s.serving(a))
		}
		if s.spawned[name] > a.replicas {
			s.t.Fatalf("%s has moved %d times, with %d pods", name, s.spawned[name], a.replicas)
		}
	}
}

// ends does what the loop does with a plan's outcome.
func (s *simulation) ends(roll Roll) bool {
	plan := Decide(s.cluster, s.memory, s.observed(roll), s.now)
	clock := s.clocks[roll.Old[0].Name]
	if giveUpAt, _ := clock.Observe(plan, s.memory, s.now); plan.Done || s.now.Before(giveUpAt) {
		return plan.Done
	}
	if s.broken == nil || slices.ContainsFunc(plan.Blockers, func(b report.Blocker) bool { return !strings.HasSuffix(b.Workload, "/"+s.broken.name) }) {
		s.t.Fatalf("a stall that the broken app does not explain: %v", report.Summarize(plan.Blockers))
	}
	if s.memory.SetAside(roll, plan, s.now) {
		clock.Restart(s.now)
		return false
	}
	s.stopped = true
	if roll.Force {
		s.t.Fatalf("nothing gets past %v", report.Summarize(plan.Blockers))
	}
	return true
}

func (s *simulation) forced(a *app) bool {
	return a == s.broken && len(s.memory.overruled) > 0
}

// checkOutcome lets a pod stay only for a stop, for its broken app's sake, or for the drain that follows an early one.
func (s *simulation) checkOutcome() {
	if s.stopped {
		return
	}
	if s.broken != nil && !slices.ContainsFunc(s.rolls, func(r Roll) bool { return r.Force }) {
		s.t.Fatalf("done, although %s never became Ready", s.broken.name)
	}
	for _, p := range s.pods {
		a := s.apps[p.Labels["app"]]
		if a == s.broken || a.name == "follower" {
			continue
		}
		if p.Spec.NodeName != "new-0" && p.Spec.NodeName != "" || s.serving(a) < s.began[a.name] {
			s.t.Fatalf("done, but %s is on %q, and %d of its app's %d pods serve", p.Name, p.Spec.NodeName, s.serving(a), s.began[a.name])
		}
	}
}
