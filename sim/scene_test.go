package sim

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const (
	stalledFor15m = "nothing moved for 15m"
	rolledBack    = "the pods are on the old nodes again"
)

// A scene is a scripted story that begins with the component workers, on three nodes of image 1, at a pace of one.
// It rolls back only if the story says so. The judge holds it to every promise, so the story asserts only what is its own.
type scene struct {
	*World
	t       *testing.T
	stack   *Stack
	workers *Component
	first   *group
}

// act plays a scene, after any edits of the component.
func act(t *testing.T, story func(scene), edits ...func(*Component)) {
	t.Helper()
	Tell(t, func(t *testing.T, w *World) {
		plain := func(c *Component) { c.Pace, c.Drain["rollback"] = 1, false }
		stack, workers := w.Deployed(append([]func(*Component){plain}, edits...)...)
		s := scene{World: w, t: t, stack: stack, workers: workers}
		s.first = s.newest()
		story(s)
	})
}

func allAtOnce(c *Component) { c.Pace = c.Size }

// runWeb runs three pods that cannot surge, one on each node, under a budget of two.
func (s scene) runWeb() *Workload {
	return s.Run(&Workload{Name: "web", Replicas: 3, OnePerNode: true, NoSurge: true, MinAvailable: 2})
}

func (s scene) runAPI() *Workload { return s.Run(&Workload{Name: "api", Replicas: 3}) }

// set gives keys of `drain` their values, as key, value, ... A nil value removes the key.
func (s scene) set(pairs ...any) *Stack {
	for pair := range slices.Chunk(pairs, 2) {
		if s.workers.Drain[pair[0].(string)] = pair[1]; pair[1] == nil {
			delete(s.workers.Drain, pair[0].(string))
		}
	}
	return s.stack
}

// migrate makes the edit to image 2, and sets keys of `drain`.
func (s scene) migrate(pairs ...any) *Stack {
	s.workers.Image = 2
	return s.set(pairs...)
}

func (s scene) revert() *Stack {
	s.workers.Image = 1
	return s.stack
}

// retry is `pulumi up` for a roll that was rolled back.
func (s scene) retry() Result {
	s.t.Setenv("EKSROLL_RETRY", "1")
	defer s.t.Setenv("EKSROLL_RETRY", "")
	return s.stack.Up()
}

func alarmGate() []any { return []any{Settings{"alarm": AlarmName}} }

// expectStall checks that a run has waited out drain.stallTimeout, no less, and has said each of texts.
func (s scene) expectStall(result Result, texts ...string) Result {
	s.t.Helper()
	result.Fails(s.t, append(texts, stalledFor15m)...)
	require.Greater(s.t, result.Took, 15*time.Minute)
	return result
}

func (s scene) newest() (g *group) {
	s.read(func() {
		groups := s.groupsOf(s.workers)
		g = groups[len(groups)-1]
	})
	return g
}

func (s scene) nodesOf(g *group) (nodes []*node) {
	s.read(func() { nodes = filter(s.nodes, func(n *node) bool { return n.group == g && !n.instance.ending() }) })
	return nodes
}

func (s scene) countNodes(g *group, counts func(*node) bool) (n int) {
	nodes := s.nodesOf(g)
	s.read(func() { n = count(nodes, counts) })
	return n
}

func isCordoned(n *node) bool { return n.Spec.Unschedulable }

func isExcluded(n *node) bool { return n.Labels[corev1.LabelNodeExcludeBalancers] != "" }

// moves counts the pods that the product has taken, of all workloads.
func (s scene) moves() (moves int) {
	s.read(func() {
		for _, wl := range s.workloads {
			moves += wl.moves
		}
	})
	return moves
}

// until returns within a tenth of a second of a condition's coming true. The condition is called under the lock.
func (s scene) until(what string, condition func() bool) {
	s.t.Helper()
	for deadline, holds := time.Now().Add(time.Hour), false; ; time.Sleep(100 * time.Millisecond) {
		if s.read(func() { holds = condition() }); holds {
			return
		}
		require.True(s.t, time.Now().Before(deadline), "an hour has passed before %s", what)
	}
}

// awaitActive returns a managed component's latest group, the moment that EKS calls it ACTIVE.
func (s scene) awaitActive(c *Component) (g *group) {
	s.t.Helper()
	s.until("a new group is ACTIVE", func() bool {
		groups := filter(s.groupsOf(c), func(g *group) bool { return g != s.first && g.managed.status == "ACTIVE" })
		if len(groups) > 0 {
			g = groups[0]
		}
		return g != nil
	})
	return g
}

// breakOnImage2 has a workload's pods there fail their probes from now on, or no longer. It returns once they have.
func (s scene) breakOnImage2(wl *Workload, broken bool) {
	s.Edit(wl, func() { wl.Ails, wl.BadImages = FailsProbe, map[bool][]int{true: {2}}[broken] })
	time.Sleep(podStart.most + time.Second)
}

// partition cuts nodes off from the control plane. Their instances run on.
func (s scene) partition(nodes ...*node) (heal func()) {
	s.do(func() {
		for _, n := range nodes {
			s.tell("%s loses its connection", n)
			s.judge.accident(n.instance)
			n.alive = false
			s.setCondition(n, corev1.ConditionUnknown)
			for _, p := range n.pods {
				p.setCondition(corev1.PodReady, false)
				s.put(p.Pod)
			}
		}
	})
	return func() {
		s.do(func() {
			for _, n := range nodes {
				n.alive = true
				s.setCondition(n, corev1.ConditionTrue)
				for _, p := range n.pods {
					s.reportStatus(p)
				}
			}
		})
	}
}

const startupTaint = "node.cilium.io/agent-not-ready"

func (s scene) setStartupTaint(g *group, wanted bool) {
	for _, n := range s.nodesOf(g) {
		s.do(func() { s.setTaint(n, corev1.Taint{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}, wanted) })
	}
}

// scale is someone who sets a group's desired size in Auto Scaling.
func (s scene) scale(g *group, size int) {
	s.do(func() { must(g, s.resize(g, -1, size, -1)) })
}

func (s scene) expectFirstStanding() {
	s.t.Helper()
	s.read(func() { require.False(s.t, s.first.deleting) })
}

// expectUntouched checks that the first group is standing, open, and has all its pods.
func (s scene) expectUntouched() {
	s.t.Helper()
	s.expectFirstStanding()
	require.Zero(s.t, s.moves())
	require.Zero(s.t, s.countNodes(s.first, isCordoned))
}

// expectWhole checks that each workload has all its pods Ready, on nodes of one image.
func (s scene) expectWhole(image int, workloads ...*Workload) {
	s.t.Helper()
	for _, wl := range workloads {
		tally := s.Tally(wl)
		require.Equal(s.t, wl.Replicas, tally.Ready, wl.Name)
		require.Equal(s.t, map[int]int{image: wl.Replicas}, tally.OnImage, wl.Name)
	}
}

// expectRolled checks that the roll is over, that the workloads are whole on the program's image, and that `up` has no more to do.
func (s scene) expectRolled(workloads ...*Workload) {
	s.t.Helper()
	require.NotSame(s.t, s.first, s.newest())
	s.expectWhole(s.workers.Image, workloads...)
	s.stack.ExpectAtRest()
	s.stack.Preview().Succeeds(s.t).Omits(s.t, "will roll")
}

// expectBack checks that the first group is in full service again, and that the one other group takes no pods.
func (s scene) expectBack(workloads ...*Workload) {
	s.t.Helper()
	s.expectFirstStanding()
	require.Len(s.t, s.Sizes(s.workers), 2)
	s.expectWhole(1, workloads...)
	require.Zero(s.t, s.countNodes(s.first, func(n *node) bool {
		return isCordoned(n) || isExcluded(n) || len(n.Spec.Taints) > 0 || n.Labels[corev1.LabelHostname] == ""
	}))
	require.Equal(s.t, len(s.nodesOf(s.newest())), s.countNodes(s.newest(), isCordoned))
}

// A runReport is the part of the EKSROLL_REPORT file that scenes look at.
type runReport struct {
	Outcome  string
	Cause    []string
	Blockers []struct{ Code string }
	Forecast struct{ LeastSeconds, MostSeconds, PeakNodes int }
}

func (r runReport) codes() (codes []string) {
	for _, b := range r.Blockers {
		codes = append(codes, b.Code)
	}
	return slices.Compact(codes)
}

// reportsToCI has the runs to come keep reports. The function reads a component's, and gives the zero value if there is none.
func (s scene) reportsToCI() (read func(component string) runReport) {
	dir := s.t.TempDir()
	s.t.Setenv("EKSROLL_REPORT", dir)
	return func(component string) (report runReport) {
		for _, file := range must(filepath.Glob(filepath.Join(dir, component+"-*.json"))) {
			require.NoError(s.t, json.Unmarshal(must(os.ReadFile(file)), &report))
		}
		return report
	}
}
