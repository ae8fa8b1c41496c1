package main

import (
	"fmt"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// traffic counts the requests that fail while a group of speedNodes is replaced, behind each kind of load balancer.
func traffic() {
	routings := []awssim.Routing{awssim.AnyNode, awssim.OwnNode, awssim.PodIP}
	fmt.Println("Requests that failed, until the old group was deleted:")
	fmt.Println("| Drained by | Time | `Cluster` | `Local` | IP targets, with `preStop` |\n|---|---|---|---|---|")
	for _, m := range []mover{kubectl, evicting} {
		trial(lab.Options{PodStart: podStart, PodStop: podStop}, func(t lab.T, l *lab.Lab) {
			group := sized(m.group(l), speedNodes)
			stack := l.Stack().Set("workers", group)
			stack.Up().Succeeds()
			var fronts []*lab.Front
			for i, name := range deploy(t, l, len(routings), lab.NoWait, lab.NoWait, lab.PreStop) {
				fronts = append(fronts, l.Expose(name, routings[i], lab.ControllerService))
			}
			for _, front := range fronts {
				front.Mark()
			}

			began := time.Now()
			m.move(t, l, stack, speedNodes)
			if group.Type != lab.RollingType {
				stack.Remove("workers").Up().Succeeds()
			}

			fmt.Printf("| %s | %.0f s |", m.title, time.Since(began).Seconds())
			for _, front := range fronts {
				counts := front.Traffic()
				fmt.Printf(" %d of %d |", counts.Failed, counts.Sent)
			}
			fmt.Println()
		})
	}
}
