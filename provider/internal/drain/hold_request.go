package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	onHold  report.HoldCause = "on-hold"
	aborted report.HoldCause = "abort-requested"
)

// requireNoRequest heeds whoever is on call, who may have nothing but kubectl. An abort counts before a hold, which often comes first.
func (d *decision) requireNoRequest() {
	var asking []*snapshot.Node
	for _, n := range d.cluster.NodesOf(d.roll.All()...) {
		if n.Request != nil {
			asking = append(asking, n)
		}
	}
	i := slices.IndexFunc(asking, func(n *snapshot.Node) bool { return *n.Request == snapshot.AbortRequest })
	switch {
	case i >= 0 && !d.policy.Reversed:
		d.hold(AbortRequested(asking[i].Name))
	case i < 0 && len(asking) > 0:
		d.holdFor(asking[0])
	}
}

// AbortRequested is the hold for a node that asks for the roll to be taken back.
func AbortRequested(node string) report.Hold {
	reason := "node " + node + " has " + snapshot.RequestAnnotation + "=" + snapshot.AbortRequest
	return report.Hold{
		Cause: aborted, Effect: report.Aborts, Subject: "node " + node, Reason: reason, Remedy: howToWithdraw(node),
		Wording: report.Wording{Stop: "aborted on request", Phase: "aborted on request", Next: "moves the pods back to the old nodes, then fails"},
	}
}

func (d *decision) holdFor(n *snapshot.Node) {
	reason := "node " + n.Name + " has " + snapshot.RequestAnnotation + "=" + snapshot.HoldRequest
	if *n.Request != snapshot.HoldRequest { // a typing mistake must not let the roll go on
		reason = fmt.Sprintf("node %s has %s=%.40q, which is neither hold nor abort, and so counts as hold", n.Name, snapshot.RequestAnnotation, *n.Request)
		d.plan.Warnings = append(d.plan.Warnings, reason)
	}
	d.hold(report.Hold{
		Cause: onHold, Effect: report.Freezes, Subject: "node " + n.Name, Reason: reason, Remedy: howToWithdraw(n.Name), Outcome: report.Paused,
		Wording: report.Wording{
			Stage: "on hold: " + reason, Stop: "paused: it is on hold", WayOn: "Run `" + withdrawal(n.Name) + "` and then `pulumi up` to go on",
			Phase: "on hold", Next: "waits until the annotation is removed",
		},
	})
}

func howToWithdraw(node string) string { return "To take that back: " + withdrawal(node) }

func withdrawal(node string) string {
	return "kubectl annotate node " + node + " " + snapshot.RequestAnnotation + "-"
}
