// Command bench measures a roll in the lab: its speed beside kubectl and eksctl, what it
// adds to a preview, what the plugin uses at EKS's largest group size, and what waves cost. Name a
// part to run it alone. The parts addons and fleet, which roll a folder of manifests, run only if they are named.
// Trials run one after another, and want an otherwise idle machine.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

func main() {
	folder := flag.String("manifests", "", "for addons and fleet, the folder of manifests to roll")
	without := flag.String("without", "", "for addons and fleet, the names of files to leave out, with spaces between")
	rolls := flag.Int("rolls", 1, "for addons, how many rolls in a row")
	by := flag.String("by", "", "for pace and fleet, only the tools whose title has this word")
	flag.Parse()
	parts := map[string]func(){
		"speed": speed, "preview": preview, "scale": scale, "waves": waves, "traffic": traffic, "components": components, "crowd": crowd,
		"addons": func() { addons(*folder, strings.Fields(*without), *rolls) },
		"pace":   func() { pace(*by) }, "fleet": func() { fleet(*folder, strings.Fields(*without), *by) },
	}
	wanted := flag.Args()
	if len(wanted) == 0 {
		wanted = []string{"speed", "pace", "preview", "scale", "waves", "traffic", "components", "crowd"}
	}
	for _, name := range wanted {
		if parts[name] == nil {
			refuse("usage: bench [speed] [pace] [preview] [scale] [waves] [traffic] [components] [crowd] [addons] [fleet]")
		}
		parts[name]()
	}
}

func refuse(reason any) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(2)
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
// They take the placements in turn, if there are any.
func deploy(t lab.T, l *lab.Lab, deployments int, placements ...lab.Option) (names []string) {
	return deployOf(t, l, deployments, replicas, placements...)
}

func deployOf(t lab.T, l *lab.Lab, deployments, replicas int, placements ...lab.Option) (names []string) {
	for i := range deployments {
		names = append(names, fmt.Sprint("app-", i))
		options := []lab.Option{lab.NoWait}
		if len(placements) > 0 {
			options = append(options, placements[i%len(placements)])
		}
		l.Deployment(names[i], replicas, options...)
	}
	for _, name := range names {
		l.AwaitReady(name, replicas)
	}
	// Lab.Budget waits for each in turn, which for hundreds takes minutes.
	budgets := l.Kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	for _, name := range names {
		spec := policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{judge.WorkloadLabel: name}}, MaxUnavailable: new(intstr.FromInt(1)),
		}
		if _, err := budgets.Create(context.Background(), &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{}); err != nil {
			t.Fatalf("%v", err)
		}
	}
	l.Eventually("the budgets' status", func() bool {
		list, err := budgets.List(context.Background(), metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(list.Items, func(b policyv1.PodDisruptionBudget) bool { return b.Status.DisruptionsAllowed == 0 })
	})
	return names
}

const replicas = 6

func expectUnharmed(l *lab.Lab, t lab.T, names []string, floor int) {
	report := l.Report()
	for _, name := range names {
		if record := report[name]; record.Fewest() < floor || record.Moves != replicas {
			t.Errorf("%s fell to %d Ready pods, and made %d moves", name, record.Fewest(), record.Moves)
		}
	}
}
