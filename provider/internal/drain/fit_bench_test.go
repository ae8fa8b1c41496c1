package drain

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
)

// largeRoll has 20 pods for every 3 old nodes, in Deployments of 6, and as many new nodes. A third of the pods are
// under anti-affinity or a spread. Every node is in its turn, so that the next decision judges every pod.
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
			b.ReportAllocs()
			for b.Loop() {
				Decide(w.cluster, w.memory, w.roll, w.now)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(w.pods)), "µs/pod")
		})
	}
}

// Allocations stand for work here, because time on a shared machine does not.
func TestADecisionGrowsNoFasterThanThePodsToMove(t *testing.T) {
	perPod := func(w *world) float64 {
		var moves int
		allocations := testing.AllocsPerRun(1, func() { moves = len(Decide(w.cluster, w.memory, w.roll, w.now).Moves) })
		require.Equal(t, min(len(w.apps), fit.MaxUnscheduled), moves)
		return allocations / float64(len(w.pods))
	}
	large := largeRoll(450)
	assert.Less(t, perPod(large), 1.25*perPod(largeRoll(45)))

	cluster := large.cluster
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	t.Logf("%d pods on %d nodes hold %d MB", len(cluster.Pods), len(cluster.Nodes), memory.HeapAlloc>>20)
	assert.Less(t, memory.HeapAlloc>>20, uint64(50))
}
