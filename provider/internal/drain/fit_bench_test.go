package drain

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// largeRoll has 20 pods for every 3 old nodes, in Deployments of 6, and as many new nodes. A third of the pods are
// under anti-affinity or a spread. Every node is in its turn, so that the next decision moves a pod of every workload.
func largeRoll(nodes int) *world {
	w := newTopology(nodes, nodes)
	w.roll.MaxUnavailable = nodes
	for i := range nodes * 20 / 3 / 6 {
		name := fmt.Sprint("app", i)
		edits := []podEdit{cpu("250m")}
		if i%3 == 0 {
			edits = append(edits, []podEdit{avoids(name, byHost), spreads(byHost), spreads(byZone)}[i/3%3])
		}
		var hosts []string
		for j := range 6 {
			hosts = append(hosts, fmt.Sprint("old-", (i*6+j)%nodes))
		}
		w.add(web.named(name).with(edits...), hosts...)
	}
	for {
		w.sync()
		plan := Decide(w.cluster, w.memory, w.roll, w.now)
		if len(plan.Marks) == 0 {
			return w
		}
		for _, mark := range plan.Marks {
			w.applyMark(mark)
		}
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, nodes := range []int{45, 150, 450} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			w := largeRoll(nodes)
			var moves int
			b.ReportAllocs()
			for b.Loop() {
				moves = len(Decide(w.cluster, w.memory, w.roll, w.now).Moves)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*moves), "µs/move")
		})
	}
}

// Allocations stand for work here, because time on a shared machine does not.
func TestADecisionGrowsNoFasterThanThePodsThatItMoves(t *testing.T) {
	perMove := func(w *world) float64 {
		var moves int
		allocations := testing.AllocsPerRun(1, func() { moves = len(Decide(w.cluster, w.memory, w.roll, w.now).Moves) })
		require.Equal(t, len(w.apps), moves)
		return allocations / float64(moves)
	}
	large := largeRoll(450)
	assert.Less(t, perMove(large), 1.25*perMove(largeRoll(45)))

	cluster := large.cluster
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	t.Logf("%d pods on %d nodes hold %d MB", len(cluster.Pods), len(cluster.Nodes), memory.HeapAlloc>>20)
	assert.Less(t, memory.HeapAlloc>>20, uint64(50))
}
