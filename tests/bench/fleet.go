package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

const (
	fleetNodes = 100
	// A pod starts in realStart, plus its probe's initial delay, plus volumeStart if it has a claim.
	realStart, volumeStart, realStop = 15 * time.Second, 20 * time.Second, 5 * time.Second
)

// fleet replaces a hundred nodes that run a folder of manifests and a Deployment of three each, with the times that real pods take.
func fleet(folder string, without []string, by string) {
	if folder == "" {
		refuse(`usage: make bench PART=fleet MANIFESTS=folder [WITHOUT="one.yaml other.yaml"] [BY=eksroll]`)
	}
	fmt.Println("| Drained by | Time | Workloads | Left with no Ready pod | Below their floor |\n|---|---|---|---|---|")
	for _, m := range atTheirDefaults(by) {
		objects, err := readManifests(folder, without)
		if err != nil {
			refuse(err)
		}
		trial(lab.Options{Controllers: []string{"resourcequota"}}, func(t lab.T, l *lab.Lab) {
			stack := l.Stack().Set("workers", sized(m.group(l), fleetNodes).With("instanceTypes", []string{"m5.2xlarge"}))
			stack.Up().Succeeds()
			load(t, l, objects)
			workloads := workloadsOf(t, l)
			deployOf(t, l, fleetNodes, paceReplicas)
			l.Kubelets.SetDelays(realStart, realStop)
			l.Kubelets.AddToStart(extraStart)

			l.Mark()
			began := time.Now()
			m.move(t, l, stack, 0)
			took, down, belowFloor := time.Since(began), 0, 0
			for _, w := range workloads {
				if record, seen := l.Report()[w.name]; seen && w.ready > 0 && record.Fewest() == 0 {
					down++
				} else if seen && record.Fewest() < w.floor {
					belowFloor++
				}
			}
			fmt.Printf("| %s | %.1f min | %d | %d | %d |\n", m.title, took.Minutes(), len(workloads)+fleetNodes, down, belowFloor)
		})
	}
}

func extraStart(pod *corev1.Pod) (extra time.Duration) {
	for _, c := range pod.Spec.Containers {
		for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
			if probe != nil {
				extra = max(extra, time.Duration(probe.InitialDelaySeconds)*time.Second)
			}
		}
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		extra += volumeStart
	}
	return extra
}
