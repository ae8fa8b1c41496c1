package main

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

const wavesNodes, extraNodes = 48, 4

// waves rolls a group whose nodes are four fifths full, with and without drain.maxExtraNodes.
func waves() {
	fmt.Println("One roll of 48 nodes, 4 at once:")
	fmt.Println("| Roll | Time | Most instances | Node-seconds | Moves a pod |\n|---|---|---|---|---|")
	for _, c := range []struct {
		title string
		extra any
	}{{"Ordinary", nil}, {fmt.Sprintf("`maxExtraNodes: %d`", extraNodes), extraNodes}} {
		trial(lab.Options{PodStart: podStart, PodStop: podStop}, func(t lab.T, l *lab.Lab) {
			group := sized(l.RollingNodeGroup(), wavesNodes).With("updateConfig.maxUnavailable", extraNodes).With("drain.maxExtraNodes", c.extra)
			stack := l.Stack().Set("workers", group)
			stack.Up().Succeeds()
			names := deploy(t, l, wavesNodes, lab.Requests("cpu", "250m"))
			l.Mark()

			took := stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds().Took

			nodeSeconds, moves := l.NodeSeconds(), 0
			for _, name := range names {
				l.ExpectFloor(name, replicas-1)
				moves += l.Record(name).Moves
			}
			l.ExpectInstancesEmptyWhenTerminated()
			fmt.Printf("| %s | %.0f s | %d | %.0f | %.2f |\n", c.title, took.Seconds(), l.PeakInstances(), nodeSeconds, float64(moves)/float64(len(names)*replicas))
		})
	}
}
