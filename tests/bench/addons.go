package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

const addonNodes = 6

// addons rolls other people's manifests under default settings. It fails if a roll stops, loses a pod, or takes a workload below its floor.
func addons(folder string, without []string, rolls int) {
	if folder == "" || rolls < 1 {
		refuse(`usage: make bench PART=addons MANIFESTS=folder [WITHOUT="one.yaml other.yaml"] [ROLLS=1]`)
	}
	objects, err := readManifests(folder, without)
	if err != nil {
		refuse(err)
	}
	trial(lab.Options{Controllers: []string{"resourcequota"}}, func(t lab.T, l *lab.Lab) {
		stack := l.Stack().Set("workers", sized(l.RollingNodeGroup(), addonNodes).With("instanceTypes", []string{"m5.2xlarge"}))
		stack.Up().Succeeds()
		load(t, l, objects)
		workloads := workloadsOf(t, l)
		fmt.Printf("%d workloads and %d pods on %d nodes.\n", len(workloads), len(l.Pods()), addonNodes)
		for _, w := range workloads {
			if w.ready < w.replicas {
				fmt.Printf("Before the first roll, %s has only %d of %d Ready.\n", w.name, w.ready, w.replicas)
			}
		}

		for roll := 1; roll <= rolls; roll++ {
			l.Mark()
			run := stack.Edit("workers", "rotation", fmt.Sprint(roll)).StartUp()
			run.Timeout = 2 * time.Hour
			result := run.Wait()
			if !printVerdict(l, roll, result, workloads) {
				t.Errorf("roll %d was not clean", roll)
			}
			if result.ExitCode != 0 {
				return
			}
		}
	})
}

// An addonWorkload is a Deployment or a StatefulSet, as it stood before the first roll.
type addonWorkload struct {
	name                   string
	replicas, ready, floor int
}

// workloadsOf gives each the floor that eksroll promises: its budget's, or else one step below what it has Ready.
func workloadsOf(t lab.T, l *lab.Lab) (workloads []addonWorkload) {
	ctx, all := context.Background(), metav1.ListOptions{}
	deployments, err := l.Kube.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, all)
	check(t, err)
	statefulSets, err := l.Kube.AppsV1().StatefulSets(metav1.NamespaceAll).List(ctx, all)
	check(t, err)
	budgets, err := l.Kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, all)
	check(t, err)
	add := func(namespace string, pod corev1.PodTemplateSpec, replicas, ready int32, step int) {
		if i := slices.IndexFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return covers(b, namespace, pod) }); i >= 0 {
			step = int(budgets.Items[i].Status.CurrentHealthy - budgets.Items[i].Status.DesiredHealthy)
		}
		if replicas > 0 {
			floor := max(0, int(ready)-max(0, step))
			workloads = append(workloads, addonWorkload{pod.Annotations[judge.WorkloadAnnotation], int(replicas), int(ready), floor})
		}
	}
	for _, d := range deployments.Items {
		add(d.Namespace, d.Spec.Template, *d.Spec.Replicas, d.Status.ReadyReplicas, stepOf(d))
	}
	for _, s := range statefulSets.Items {
		add(s.Namespace, s.Spec.Template, *s.Spec.Replicas, s.Status.ReadyReplicas, 1)
	}
	return workloads
}

func covers(budget policyv1.PodDisruptionBudget, namespace string, pod corev1.PodTemplateSpec) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == namespace && selector.Matches(labels.Set(pod.Labels))
}

func stepOf(d appsv1.Deployment) int {
	if d.Spec.Strategy.RollingUpdate == nil {
		return 1
	}
	step, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxUnavailable, int(*d.Spec.Replicas), false)
	return max(step, 1)
}

// printVerdict tells how the roll since the mark went, and reports whether it was clean.
func printVerdict(l *lab.Lab, roll int, result lab.Result, workloads []addonWorkload) (clean bool) {
	lost := map[string]bool{}
	for _, termination := range l.Terminations() {
		for _, pod := range termination.Pods {
			lost[pod] = true
		}
	}
	for _, deletion := range l.Deletions() {
		for _, pod := range deletion.Pods {
			lost[pod] = true
		}
	}

	var rows, faults []string
	report := l.Report()
	for _, w := range workloads {
		record, seen := report[w.name]
		if !seen {
			continue // no pod of it was ever admitted
		}
		rows = append(rows, fmt.Sprintf("| %s | %d | %d | %d | %d |", w.name, w.ready, w.floor, record.Fewest(), record.Moves))
		if record.Fewest() < w.floor {
			faults = append(faults, fmt.Sprintf("Below its floor: %s had %d Ready, and needs %d", w.name, record.Fewest(), w.floor))
		}
		if result.ExitCode == 0 && record.Ready() < w.ready {
			faults = append(faults, fmt.Sprintf("Not whole at the end: %s has %d of %d Ready", w.name, record.Ready(), w.ready))
		}
	}
	for _, pod := range slices.Sorted(maps.Keys(lost)) {
		faults = append(faults, "Ended with its node: "+pod)
	}

	outcome := "finished"
	if result.ExitCode != 0 {
		_, diagnostics, _ := strings.Cut(result.Output, "Diagnostics:")
		outcome, faults = "stopped", append(faults, "Pulumi's diagnostics:"+diagnostics)
	}
	fmt.Printf("\nRoll %d:\n| Workload | Ready before | Floor | Fewest Ready | Pods made |\n|---|---|---|---|---|\n", roll)
	fmt.Println(strings.Join(rows, "\n"))
	fmt.Printf("Roll %d %s after %.0f s. Pods lost: %d. Faults: %d.\n", roll, outcome, result.Took.Seconds(), len(lost), len(faults))
	for _, fault := range faults {
		fmt.Println(fault)
	}
	return len(faults) == 0
}
