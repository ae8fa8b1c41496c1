package drain

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Whoever is on call may have nothing but kubectl, and asks for a hold or an abort by an annotation on any node of the roll.

const aborted report.BarrierCause = "abort-requested"

// Request is a hold, and the node that asks for it. As JSON it is part of the state format.
type Request struct {
	Node string `json:"node"`
}

func asksToAbort(n *snapshot.Node) bool {
	return n.Request != nil && *n.Request == snapshot.AbortRequest
}

func (d *decision) requireNoAbort() {
	nodes := d.cluster.NodesOf(d.roll.All()...)
	if i := slices.IndexFunc(nodes, asksToAbort); i >= 0 && (d.roll.New == nil || !d.roll.New.Kept) {
		d.bar(AbortRequested(nodes[i].Name))
	}
}

// requireNoHold lets an abort count before a hold, which often comes first. A hold whose node is gone moves to another.
func (d *decision) requireNoHold() {
	nodes, last := d.cluster.NodesOf(d.roll.All()...), d.roll.Ledger.Hold
	asking := slices.IndexFunc(nodes, func(n *snapshot.Node) bool { return n.Request != nil })
	orphaned := last.Node != "" && !slices.ContainsFunc(d.cluster.Nodes, func(n *snapshot.Node) bool { return n.Name == last.Node })
	switch {
	case len(nodes) == 0, slices.ContainsFunc(nodes, asksToAbort):
	case asking >= 0:
		d.plan.hold = Request{nodes[asking].Name}
		d.holdFor(nodes[asking].Name, *nodes[asking].Request)
	case orphaned:
		heir := nodes[max(0, slices.IndexFunc(nodes, d.roll.stays))]
		d.plan.hold = last
		d.plan.Warnings = append(d.plan.Warnings, "Node "+last.Node+" asked for a hold and is gone, so the hold moves to node "+heir.Name+".")
		d.mark(heir, Mark{Hold: true})
		d.holdFor(heir.Name, snapshot.HoldRequest)
	}
}

// AbortRequested is what stops a roll when a node asks for it to be rolled back.
func AbortRequested(node string) report.Barrier {
	reason := "node " + node + " has " + snapshot.RequestAnnotation + "=" + snapshot.AbortRequest
	return report.Barrier{
		Cause: aborted, Effect: report.Aborts, Subject: "node " + node, Reason: reason, Remedy: howToWithdraw(node),
		Wording: report.Wording{Stop: "aborted on request", Phase: "aborted on request", Next: "moves the pods back to the old nodes, then fails"},
	}
}

func (d *decision) holdFor(node, request string) {
	reason := "node " + node + " has " + snapshot.RequestAnnotation + "=" + snapshot.HoldRequest
	if request != snapshot.HoldRequest { // a typing mistake must not let the roll go on
		reason = fmt.Sprintf("node %s has %s=%.40q, which is neither hold nor abort, and so counts as hold",
			node, snapshot.RequestAnnotation, request)
		d.plan.Warnings = append(d.plan.Warnings, reason)
	}
	effect := report.Freezes
	if d.roll.HeldFromTheStart { // nobody is watching this run for the hold's end, and it keeps the stack locked
		effect = report.Stops
	}
	d.bar(report.Barrier{
		Cause: report.OnHold, Effect: effect, Subject: "node " + node, Reason: reason, Remedy: howToWithdraw(node), Outcome: report.Paused,
		Wording: report.Wording{
			Stage: "on hold: " + reason, Stop: "paused: it is on hold", WayOn: "Run `" + withdrawal(node) + "` and then `pulumi up` to go on",
			Phase: "on hold", Next: "applies the rest of the program and pauses, until the annotation is removed",
		},
	})
}

// OnHold reports whether somebody has asked the roll to wait.
func (p Plan) OnHold() bool { return p.hold.Node != "" }

// finishSurges evicts the surged pods whose replacements are Ready. That begins no move, and costs no floor.
func (d *decision) finishSurges() {
	for _, w := range sortedWorkloads(d.promised) {
		t := d.tally(w)
		for _, p := range t.surging {
			if d.roll.retires(p.Node) && t.ready+t.surged > t.best {
				d.move(p)
			}
		}
	}
}

func howToWithdraw(node string) string { return "To take that back: " + withdrawal(node) }

func withdrawal(node string) string {
	return "kubectl annotate node " + node + " " + snapshot.RequestAnnotation + "-"
}
