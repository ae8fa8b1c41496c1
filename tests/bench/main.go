// Command bench measures a roll in the lab: its speed beside kubectl drain, and
// what the plugin uses at EKS's largest group size. Give "speed" or "scale" for
// one part. Trials run one after another, and want an otherwise idle machine.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func main() {
	wanted := func(part string) bool { return len(os.Args) == 1 || slices.Contains(os.Args[1:], part) }
	if !wanted("speed") && !wanted("scale") {
		fmt.Fprintln(os.Stderr, "usage: bench [speed] [scale]")
		os.Exit(2)
	}
	if wanted("speed") {
		speed()
	}
	if wanted("scale") {
		scale()
	}
}

// trial runs in a lab of its own, and ends the program if it fails.
func trial(options lab.Options, run func(lab.T, *lab.Lab)) {
	if !lab.Do(func(t lab.T) { run(t, lab.NewWith(t, options)) }) {
		os.Exit(1)
	}
}

func sized(group lab.Resource, nodes int) lab.Resource {
	return group.With("scalingConfig", lab.Map{"minSize": 1, "desiredSize": nodes, "maxSize": nodes})
}

// deploy starts Deployments of six pods, each under a budget of one.
func deploy(l *lab.Lab, deployments int) (names []string) {
	for i := range deployments {
		names = append(names, fmt.Sprint("app-", i))
		l.Deployment(names[i], replicas, lab.NoWait)
	}
	for _, name := range names {
		l.AwaitReady(name, replicas)
		l.Budget(name, lab.MaxUnavailable(1))
	}
	return names
}

const replicas = 6

func expectUnharmed(l *lab.Lab, t lab.T, names []string) {
	report := l.Report()
	for _, name := range names {
		if record := report[name]; record.Fewest() < replicas-1 || record.Moves != replicas {
			t.Errorf("%s fell to %d Ready pods, and made %d moves", name, record.Fewest(), record.Moves)
		}
	}
}
