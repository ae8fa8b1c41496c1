package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	speedNodes, speedDeployments = 12, 12
	podStart, podStop            = 2 * time.Second, time.Second
	// maxSurge is a Deployment's default of 25%, rounded up.
	maxSurge = (replicas + 3) / 4
)

// A mover empties a group of speedNodes onto a new one, so many nodes at once.
type mover struct {
	title string
	group func(*lab.Lab) lab.Resource
	move  func(t lab.T, l *lab.Lab, stack *lab.Stack, pace int)
	// floor is the fewest Ready pods that it may leave a Deployment.
	floor int
}

func (m mover) surges() bool { return m.floor == replicas }

var (
	evicting = mover{"eksroll", (*lab.Lab).RollingNodeGroup, rollWith(false), replicas - 1}
	surging  = mover{"eksroll with `drain.surge`", (*lab.Lab).RollingNodeGroup, rollWith(true), replicas}
	kubectl  = mover{"`kubectl drain`", (*lab.Lab).NodeGroup, drainWithKubectl, replicas - 1}
	eksctl   = mover{"eksctl's drain", (*lab.Lab).NodeGroup, drainWithEksctl, replicas - 1}
)

// timing is one trial's result. limit is what no drain of its kind can beat, and
// reacting the part of took that passed between a move's becoming possible and the request for it.
type timing struct{ took, limit, reacting time.Duration }

func speed() {
	fmt.Println("From the first request about a pod to the last pod Ready:")
	fmt.Println("| Nodes at once | Drained by | Time | Against the limit | Against kubectl | Time to react |\n|---|---|---|---|---|---|")
	for _, c := range []struct {
		pace   int
		movers []mover
	}{{speedNodes, []mover{kubectl, eksctl, evicting, surging}}, {1, []mover{kubectl, evicting}}} {
		var peer timing
		for i, m := range c.movers {
			result, reacting := timeMove(m, c.pace), ""
			if i == 0 {
				peer = result
			}
			if c.pace == speedNodes {
				reacting = fmt.Sprintf("%.2f s", result.reacting.Seconds())
			}
			fmt.Printf("| %d | %s | %.1f s | %.2fx of %.0f s | %.2fx as fast | %s |\n", c.pace, m.title, result.took.Seconds(),
				result.took.Seconds()/result.limit.Seconds(), result.limit.Seconds(), peer.took.Seconds()/result.took.Seconds(), reacting)
		}
	}
}

func timeMove(m mover, pace int) (result timing) {
	trial(lab.Options{PodStart: podStart, PodStop: podStop}, func(t lab.T, l *lab.Lab) {
		stack := l.Stack().Set("workers", sized(m.group(l), speedNodes))
		stack.Up().Succeeds()
		names := deploy(t, l, speedDeployments)
		result.limit = time.Duration(steps(l, pace)) * podStart
		if m.surges() {
			result.limit /= maxSurge
		}
		l.Mark()
		stopWatching := watchBudgets(t, l)

		m.move(t, l, stack, pace)

		var last time.Time
		var slowest string
		readied := map[string][]time.Time{}
		for _, name := range names {
			l.AwaitReady(name, replicas)
			timeline := l.Record(name).Timeline
			for i := 1; i < len(timeline); i++ {
				if timeline[i].Ready > timeline[i-1].Ready {
					readied[name] = append(readied[name], timeline[i].At)
				}
			}
			if at := readied[name][len(readied[name])-1]; at.After(last) {
				last, slowest = at, name
			}
		}
		requests := slices.DeleteFunc(l.API.Requests(), func(r kube.Request) bool { return !r.IsWrite() || !strings.Contains(r.Path, "/pods/") })
		opened := stopWatching()[slowest]
		result.took, result.reacting = last.Sub(requests[0].At), reactions(slowest, opened, requests)
		if m.surges() {
			result.reacting = surgeReactions(slowest, readied[slowest], opened, requests)
		}
		expectUnharmed(l, t, names, m.floor)
	})
	return result
}

func rollWith(surge bool) func(lab.T, *lab.Lab, *lab.Stack, int) {
	return func(_ lab.T, _ *lab.Lab, stack *lab.Stack, pace int) {
		stack.Edit("workers", "amiType", lab.AL2023).Edit("workers", "updateConfig.maxUnavailable", pace).Edit("workers", "drain.surge", surge).Up().Succeeds()
	}
}

// steps is how many pod starts must follow one another, given where the scheduler put the pods.
func steps(l *lab.Lab, pace int) (total int) {
	if pace == speedNodes {
		return replicas
	}
	siblings, most := map[[2]string]int{}, map[string]int{}
	for _, pod := range l.Pods() {
		key := [2]string{pod.Spec.NodeName, pod.Labels["app"]}
		siblings[key]++
		most[pod.Spec.NodeName] = max(most[pod.Spec.NodeName], siblings[key])
	}
	for _, n := range most {
		total += n
	}
	return total
}
