package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Under the same turbulence, in waves: no instance ends with a pod on it or while a workload
// that it had is broken, the peak holds, no floor breaks, and the new group reaches its size.
func TestWavesEndOnlyEmptyInstancesWithinThePeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomWaves(t)
		s.play()
		if !s.stopped && s.fleet.newSize != s.fleet.plan.Size {
			t.Fatalf("done, with %d of %d new nodes", s.fleet.newSize, s.fleet.plan.Size)
		}
	})
}

// fleet is AWS's side of a roll in waves.
type fleet struct {
	plan lineage.Waves
	// old holds the old group's instances, and ending those of them that a hook still holds.
	old, ending []string
	// newSize is the new group's desired size, of which joined are nodes.
	newSize, joined int
	// hosted holds the apps that each old node began with.
	hosted map[[2]string]bool
}

func randomWaves(t *rapid.T) *simulation {
	size := rapid.IntRange(2, 5).Draw(t, "size")
	extra := rapid.IntRange(1, size-1).Draw(t, "maxExtraNodes")
	s := newSimulation(t, extra)
	s.fleet = &fleet{plan: lineage.Waves{Size: size, Before: size, Old: size, Extra: extra, Max: size}, newSize: extra, joined: extra}
	var old []string
	for i := range size {
		old = append(old, fmt.Sprint("old-", i))
		s.addNode(old[i], "old")
		s.fleet.old = append(s.fleet.old, "i-"+old[i])
	}
	roll := s.randomRoll("old")
	roll.Course, roll.Force = CourseOnto(&s.fleet.plan), false
	s.rolls = []Roll{roll}
	s.addRandomApps(old, false)
	s.fleet.hosted = map[[2]string]bool{}
	for _, p := range s.pods {
		s.fleet.hosted[[2]string{p.Spec.NodeName, p.Labels["app"]}] = true
	}
	s.begin()
	return s
}

// observed is the roll with the groups as AWS has them now.
func (s *simulation) observed(roll Roll) Roll {
	if f := s.fleet; f != nil {
		roll.Old = []snapshot.Group{{Name: "old", Desired: len(f.old) - len(f.ending), Instances: slices.Clone(f.old), Ending: slices.Clone(f.ending)}}
		roll.New = &Successor{Group: snapshot.Group{Name: "new", Desired: f.newSize}, Max: f.plan.Max}
	}
	return roll
}

// resize takes effect at once, since the loop waits for AWS's answer.
func (s *simulation) resize(plan Plan) {
	f := s.fleet
	if f == nil {
		return
	}
	for _, removal := range plan.Remove {
		for _, p := range s.pods {
			if p.Spec.NodeName == removal.Node {
				s.t.Fatalf("%s ends with %s on it", removal.Node, p.Name)
			}
			if a := s.apps[p.Labels["app"]]; a == s.broken && f.hosted[[2]string{removal.Node, a.name}] && strings.HasPrefix(p.Spec.NodeName, "new") && s.serving(a) < s.began[a.name] {
				s.t.Fatalf("%s ends although %s is broken", removal.Node, p.Name)
			}
		}
		f.ending = append(f.ending, removal.Instance)
	}
	f.newSize = max(f.newSize, plan.Grow)
	if instances := len(f.old) + f.newSize; instances > f.plan.Size+f.plan.Extra {
		s.t.Fatalf("%d instances, past the peak", instances)
	}
}

func (s *simulation) fleetActions() (actions []func()) {
	f := s.fleet
	if f == nil {
		return nil
	}
	for _, instance := range f.ending {
		is := func(other string) bool { return other == instance }
		actions = append(actions, func() { f.old, f.ending = slices.DeleteFunc(f.old, is), slices.DeleteFunc(slices.Clone(f.ending), is) })
	}
	if f.joined < f.newSize {
		actions = append(actions, func() { s.addNode(fmt.Sprint("new-", f.joined), "new"); f.joined++ })
	}
	// A Node outlasts its instance.
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if n := s.nodes[name]; strings.HasPrefix(name, "old") && !slices.Contains(f.old, "i-"+name) {
			actions = append(actions, func() { s.removeNode(n) })
		}
	}
	return actions
}
