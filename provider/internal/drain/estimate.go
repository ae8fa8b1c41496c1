package drain

import (
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// An estimate plays the roll through on paper: nodes take slots as the pace allows, and each pod takes one of its workload's steps.

const (
	// usualStart is for a workload whose pods do not show their own. One that took over longestStart was unready for another reason.
	usualStart, longestStart    = 30 * time.Second, 10 * time.Minute
	usualStop, usualOperatorLag = 4 * time.Second, 8 * time.Second
	// nodeExchange is from the request to end an instance until its replacement is Ready. EKS's lifecycle hook adds hookTime.
	nodeExchange, hookTime = 130 * time.Second, 90 * time.Second
	// taintTime is EKS's, for the old group.
	taintTime = 30 * time.Second
)

// TimeLeft is about how long a roll that is under way has yet to take, if nothing blocks it.
func TimeLeft(c *snapshot.Cluster, roll Roll, now time.Time) time.Duration {
	d := newPreview(c, roll, now)
	d.forecastBalancers()
	return d.estimate()
}

// estimate needs the forecast of the load balancers.
func (d preview) estimate() time.Duration {
	nodes := slices.DeleteFunc(slices.Clone(d.old), (*snapshot.Node).TurnOver)
	slices.SortStableFunc(nodes, func(a, b *snapshot.Node) int { return min(b.Movable, 1) - min(a.Movable, 1) })
	var begins, ends time.Duration
	var slots, exchanges []time.Duration // when each is free again
	steps, proven := map[snapshot.Workload][]time.Duration{}, d.proven()
	for i, n := range nodes {
		if len(slots) >= d.roll.paceAfter(proven, d.plan.OldNodes) {
			begins, slots, proven = max(begins, slots[0]), slots[1:], proven+1
		}
		if d.roll.InWaves() && len(exchanges) >= d.waveWidth() {
			begins, exchanges = max(begins, exchanges[0]), exchanges[1:]
		}
		moved, emptied := d.playTurn(n, begins, steps)
		slots, ends = insertSorted(slots, moved), max(ends, emptied)
		if d.roll.InWaves() && i < len(nodes)-d.roll.Limit.Extra { // the last stay until their group goes
			exchanges = insertSorted(exchanges, emptied+d.exchangeTime())
			ends = max(ends, emptied+d.exchangeTime())
		}
	}
	if d.roll.New == nil && d.roll.ClosesGroups() && d.roll.kind().LabelsNodes {
		ends += taintTime
	}
	return ends + d.plan.usualBalancerWait + d.soakLeft()
}

func (d preview) soakLeft() time.Duration {
	if d.roll.Stage == Soak {
		return max(0, d.soakEnds().Sub(d.now))
	}
	return d.roll.Soak
}

// waveWidth is how many nodes are exchanged side by side.
func (d preview) waveWidth() int {
	if d.roll.HasNoSpare() {
		return d.roll.Pace(d.plan.OldNodes)
	}
	return d.roll.Limit.Extra
}

func (d preview) exchangeTime() time.Duration {
	if d.roll.kind().LabelsNodes {
		return nodeExchange + hookTime
	}
	return nodeExchange
}

// playTurn returns when a node's replacements are Ready, and when its instance may end. steps holds when each of a workload's is free again.
func (d preview) playTurn(n *snapshot.Node, begins time.Duration, steps map[snapshot.Workload][]time.Duration) (moved, emptied time.Duration) {
	pods, _ := d.podsToMove(n)
	moved, emptied = begins, begins
	for _, p := range pods {
		w, leaves := p.Workload, begins
		surges := p.Serving() && d.wantsSurge(Move{Pod: p, budgets: d.cluster.BudgetsOf(p)}) && canSurge(d.cluster, p)
		if len(steps[w]) >= d.stepOf(p, surges) {
			leaves, steps[w] = max(begins, steps[w][0]), steps[w][1:]
		}
		if d.tally(w).faults.Crashing && d.tally(w).best > 0 { // each of its pods is on trial
			leaves = max(leaves, begins+crashTrial/2)
		}
		start, stop := d.startTime(w), usualStop+p.PreStopSleep
		ready, gone := leaves+start, leaves+stop
		if surges {
			gone += start
		} else if w.Kind != snapshot.KindDeployment { // its replacement is made only once it has gone
			ready += stop
		}
		if p.Replaced() && p.Serving() {
			steps[w], moved = insertSorted(steps[w], ready), max(moved, ready)
		}
		if emptied = max(emptied, gone); stop <= longShutdown {
			moved = max(moved, gone)
		}
	}
	return moved, max(moved, emptied+flushTime(n))
}

// stepOf is how many of a pod's workload move at once.
func (d preview) stepOf(p *snapshot.Pod, surges bool) int {
	t := d.tally(p.Workload)
	switch budgets := d.cluster.BudgetsOf(p); {
	case surges:
		return max(1, d.cluster.Controllers[p.Workload].MaxSurge)
	case len(budgets) == 1 && p.Workload.Kind != snapshot.KindStatefulSet:
		return max(1, budgets[0].Spares(t.best))
	}
	return max(1, t.step)
}

// startTime is the median of what a workload's pods took from reaching their node to being Ready, and what it then waits to count them.
func (d preview) startTime(w snapshot.Workload) time.Duration {
	t := d.tally(w)
	if t.startTime == 0 {
		var seen []time.Duration
		for _, p := range d.cluster.PodsOf(w) {
			if took := p.ReadySince.Sub(p.Started); p.Serving() && p.Restart == nil && took >= 0 && took <= longestStart {
				seen = append(seen, took)
			}
		}
		if slices.Sort(seen); len(seen) == 0 {
			seen = append(seen, usualStart)
		}
		t.startTime = seen[len(seen)/2] + 2*time.Second + max(minReady(d.cluster, w), d.roll.Settle)
		if !w.Watched() {
			t.startTime += usualOperatorLag
		}
	}
	return t.startTime
}

func insertSorted(times []time.Duration, t time.Duration) []time.Duration {
	i, _ := slices.BinarySearch(times, t)
	return slices.Insert(times, i, t)
}
