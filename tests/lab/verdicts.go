package lab

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

// Mark starts the period that Report, Deletions and the expectations cover.
func (c *Cluster) Mark() {
	c.t.Helper()
	must(c.t, c.judge.Mark(c.ctx))
	c.markedAt = time.Now()
}

// Report returns what each workload went through since the mark.
func (c *Cluster) Report() map[string]judge.Record {
	c.t.Helper()
	report, err := c.judge.Report(c.ctx)
	must(c.t, err)
	return report
}

// Record returns what one workload went through since the mark.
func (c *Cluster) Record(workload string) judge.Record {
	c.t.Helper()
	record, seen := c.Report()[workload]
	if !seen {
		c.t.Fatalf("no pod was ever labelled %s=%s", judge.WorkloadLabel, workload)
	}
	return record
}

// Deletions returns the deletions of groups, managed or not, since the mark.
func (c *Cluster) Deletions() []awssim.Deletion {
	return slices.DeleteFunc(c.EKS.Deletions(), func(d awssim.Deletion) bool { return d.At.Before(c.markedAt) })
}

// Terminations returns the instances whose end has begun since the mark, for whatever cause.
func (c *Cluster) Terminations() []awssim.Termination {
	return slices.DeleteFunc(c.EKS.Terminations(), func(t awssim.Termination) bool { return t.At.Before(c.markedAt) })
}

// PeakInstances is the most instances that the groups have had at once since the mark.
func (c *Cluster) PeakInstances() int {
	peak, _ := c.EKS.Usage(c.markedAt)
	return peak
}

// NodeSeconds is the sum of the times for which the groups' instances have run since the mark.
func (c *Cluster) NodeSeconds() float64 {
	_, ran := c.EKS.Usage(c.markedAt)
	return ran.Seconds()
}

// Pending returns the pods that have no node.
func (c *Cluster) Pending() []string {
	c.t.Helper()
	var pending []string
	for _, pod := range c.Pods() {
		if pod.Spec.NodeName == "" && pod.Status.Phase == corev1.PodPending {
			pending = append(pending, pod.Namespace+"/"+pod.Name)
		}
	}
	return pending
}

// Leftovers describes the cordons and other marks of a roll that are on nodes and pods now.
func (c *Cluster) Leftovers() []string {
	c.t.Helper()
	leftovers, err := c.judge.Leftovers(c.ctx)
	must(c.t, err)
	return leftovers
}

// ExpectFloor fails the test if the workload has had fewer Ready pods than floor.
func (c *Cluster) ExpectFloor(workload string, floor int) {
	c.t.Helper()
	if record := c.Record(workload); record.Fewest() < floor {
		c.t.Errorf("%s fell to %d Ready, and was below %d for %s", workload, record.Fewest(), floor, record.Below(floor))
	}
}

// ExpectMoves fails the test unless just so many of the workload's pods were created.
func (c *Cluster) ExpectMoves(workload string, moves int) {
	c.t.Helper()
	if record := c.Record(workload); record.Moves != moves {
		c.t.Errorf("%s had %d moves, want %d", workload, record.Moves, moves)
	}
}

// ExpectGroupsEmptyWhenDeleted fails the test if a group's deletion was asked for while it had pods to move.
func (c *Cluster) ExpectGroupsEmptyWhenDeleted() {
	c.t.Helper()
	for _, deletion := range c.Deletions() {
		if len(deletion.Pods) > 0 {
			c.t.Errorf("%s was deleted with pods on it: %v", deletion.Group, deletion.Pods)
		}
	}
}

// ExpectInstancesEmptyWhenTerminated fails the test if an instance's termination began while it had pods to move.
func (c *Cluster) ExpectInstancesEmptyWhenTerminated() {
	c.t.Helper()
	for _, t := range c.Terminations() {
		if len(t.Pods) > 0 {
			c.t.Errorf("%s of %s was terminated (%s) with pods on it: %v", t.Instance.Node, t.Group, t.Cause, t.Pods)
		}
	}
}

// ExpectNonePending fails the test if a pod has no node.
func (c *Cluster) ExpectNonePending() {
	c.t.Helper()
	if pending := c.Pending(); len(pending) > 0 {
		c.t.Errorf("pods have no node: %v", pending)
	}
}

// ExpectNoLeftovers fails the test if a cordon or another mark of a roll remains.
func (c *Cluster) ExpectNoLeftovers() {
	c.t.Helper()
	for _, leftover := range c.Leftovers() {
		c.t.Errorf("left over: %s", leftover)
	}
}
