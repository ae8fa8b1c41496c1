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

// Deletions returns the calls of DeleteNodegroup since the mark.
func (c *Cluster) Deletions() []awssim.Deletion {
	return slices.DeleteFunc(c.EKS.Deletions(), func(d awssim.Deletion) bool { return d.At.Before(c.markedAt) })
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
