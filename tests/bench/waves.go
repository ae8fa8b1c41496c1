package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const wavesNodes, extraNodes = 48, 4

// varying returns times from the shortest to four times that, which are the same in each run. It adds them to a sum.
func varying(shortest time.Duration, seed uint64, sum *atomic.Int64) func() time.Duration {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() time.Duration {
		d := shortest + time.Duration(random.Int64N(int64(3*shortest)))
		sum.Add(int64(d))
		return d
	}
}

// waves rolls a group whose nodes are four fifths full.
// Its limit is the sum of the nodes' turnovers, over the slots: to drain, to end and to launch.
func waves() {
	fmt.Println("One roll of 48 nodes, 4 at once, from the first eviction to the last pod Ready:")
	fmt.Println("| Roll | Time | Against the limit | Most instances | Moves a pod |\n|---|---|---|---|---|")
	trial(lab.Options{PodStop: podStop / 2}, func(t lab.T, l *lab.Lab) {
		group := sized(l.RollingNodeGroup(), wavesNodes).With("updateConfig.maxUnavailable", extraNodes).With("drain.maxExtraNodes", extraNodes)
		stack := l.Stack().Set("workers", group)
		stack.Up().Succeeds()
		startTime := varying(time.Second, 1, new(atomic.Int64))
		names := deploy(t, l, wavesNodes, func(w *lab.Workload) { lab.Requests("cpu", "250m")(w); lab.StartsIn(startTime())(w) })
		var turnovers atomic.Int64
		turnovers.Add(int64(drainTimes(l)))
		l.Mark()

		run := stack.Edit("workers", "amiType", lab.AL2023).StartUp().Await("an eviction", func() bool { return l.API.Count(kube.Request.IsEviction) > 0 })
		l.EKS.Delay(awssim.Delays{Launch: varying(3*time.Second, 2, &turnovers), End: varying(3*time.Second, 3, &turnovers)})
		run.Timeout = time.Hour
		run.Wait().Succeeds()

		var last time.Time
		moves := 0
		for _, name := range names {
			l.ExpectFloor(name, replicas-1)
			record := l.Record(name)
			moves, last = moves+record.Moves, slices.MaxFunc([]time.Time{last, record.Timeline[len(record.Timeline)-2].At}, time.Time.Compare)
		}
		l.ExpectInstancesEmptyWhenTerminated()
		requests := l.API.Requests()
		took, limit := last.Sub(requests[slices.IndexFunc(requests, kube.Request.IsEviction)].At), time.Duration(turnovers.Load())/extraNodes
		fmt.Printf("| `maxExtraNodes: %d` | %.0f s | %.2fx of %.0f s | %d | %.2f |\n",
			extraNodes, took.Seconds(), took.Seconds()/limit.Seconds(), limit.Seconds(), l.PeakInstances(), float64(moves)/float64(len(names)*replicas))
	})
}

// drainTimes sums, over the nodes, the longest that one workload's pods there take to start one after another.
func drainTimes(l *lab.Lab) (sum time.Duration) {
	ofWorkload, ofNode := map[[2]string]time.Duration{}, map[string]time.Duration{}
	for _, pod := range l.Pods() {
		start, _ := time.ParseDuration(pod.Annotations[kube.StartDelayAnnotation])
		key := [2]string{pod.Spec.NodeName, pod.Labels["app"]}
		ofWorkload[key] += start
		ofNode[pod.Spec.NodeName] = max(ofNode[pod.Spec.NodeName], ofWorkload[key])
	}
	for _, d := range ofNode {
		sum += d
	}
	return sum
}
