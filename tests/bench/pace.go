package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const paceNodes, paceReplicas = 60, 3

// atTheirDefaults lists the movers whose title has a word. A pace of 0 stands for each one's own.
func atTheirDefaults(word string) []mover {
	roll := func(_ lab.T, _ *lab.Lab, stack *lab.Stack, _ int) {
		run := stack.Edit("workers", "amiType", lab.AL2023).StartUp()
		run.Timeout = 2 * time.Hour
		run.Wait().Succeeds()
	}
	all := []mover{{title: "eksroll", group: (*lab.Lab).RollingNodeGroup, move: roll}, kubectl, eksctl}
	return slices.DeleteFunc(all, func(m mover) bool { return !strings.Contains(m.title, word) })
}

// pace times the default settings against the best that a drain can do which waits for one node's pods before it begins the next.
func pace(by string) {
	fmt.Println("| Drained by | Time | Against one node at a time | Fewest Ready |\n|---|---|---|---|")
	for _, m := range atTheirDefaults(by) {
		trial(lab.Options{PodStart: podStart, PodStop: podStop}, func(t lab.T, l *lab.Lab) {
			stack := l.Stack().Set("workers", sized(m.group(l), paceNodes))
			stack.Up().Succeeds()
			names := deployOf(t, l, paceNodes, paceReplicas)
			limit := time.Duration(steps(l, 1)) * podStart

			l.Mark()
			m.move(t, l, stack, 0)
			var last time.Time
			fewest := paceReplicas
			for _, name := range names {
				l.AwaitReady(name, paceReplicas)
				record := l.Record(name)
				if at := record.Timeline[len(record.Timeline)-1].At; at.After(last) {
					last = at
				}
				fewest = min(fewest, record.Fewest())
			}
			requests := l.API.Requests()
			first := slices.IndexFunc(requests, func(r kube.Request) bool { return strings.HasSuffix(r.Path, "/eviction") })
			took := last.Sub(requests[first].At)
			fmt.Printf("| %s | %.1f s | %.2fx as fast as %.0f s | %d of %d |\n",
				m.title, took.Seconds(), limit.Seconds()/took.Seconds(), limit.Seconds(), fewest, paceReplicas)
		})
	}
}
