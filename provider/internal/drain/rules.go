package drain

import (
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A rule judges a request that a pod go.
type rule interface {
	judge(*decision, *Move) verdict
}

// rules are asked in this order, and the first to say wait has the last word.
func rules() []rule {
	return []rule{
		partitionRule{},
		sidecarRule{},
		holdRule{},
		bareRule{},
		returningRule{},
		perNodeRule{},
		siblingRule{},
		surgeRule{},
		floorRule{},
		switchoverRule{},
		webhookRule{},
		availableRule{},
		budgetRule{},
		fitRule{},
	}
}

// An exemption says why a node need not wait for a pod, if it need not.
type exemption interface {
	exempt(*decision, *snapshot.Pod) (reason string)
}

func exemptions() []exemption {
	return []exemption{
		partitionRule{},
		ownPodRule{},
		returningRule{},
		teardownRule{},
		stuckRule{},
		followerRule{},
	}
}

// A notice says what a preview should tell of a pod that is not known to stop the roll, if anything.
type notice interface {
	notice(*decision, *snapshot.Pod) (reason string)
}

func notices() []notice {
	return []notice{
		hostPathRule{},
		siblingRule{},
		availableRule{},
	}
}

// verdict is what a rule makes of a request. The zero value lets it through. A reason with no wait lets
// through a request that is expected to fail, and a wait with no reason leaves the telling to another pod.
type verdict struct {
	wait   bool
	cause  report.Cause
	reason string
}

func wait(cause report.Cause, reason string) verdict { return verdict{true, cause, reason} }

// consider returns the request to make about a pod, which is to be sent unless the verdict says wait.
func (d *decision) consider(p *snapshot.Pod) (*Move, verdict) {
	last, w := d.memory.moves[p.UID], p.Workload
	move := &Move{Pod: p, budgets: d.cluster.BudgetsOf(p)}
	if d.overruled(report.Budget, w) || d.overruled(report.Refused, w) {
		move = &Move{Pod: p, How: Delete}
	}
	switch {
	case !p.Terminating() && last != nil && last.inFlight && last.probe && len(move.budgets) > 0:
		return move, wait(report.Budget, describeBudgets(move.budgets))
	case p.Terminating() || d.memory.mayGo(p) && last.err == nil:
		return move, wait(report.Terminating, "it is still terminating")
	case !d.memory.mayGo(p):
		return move, d.judge(move)
	}
	// The last request failed. Its repeat passes the same rules.
	newlyForced := move.How == Delete && last.how != Delete
	v := d.judge(move)
	if v.reason == "" {
		v.cause, v.reason = report.Refused, "the request to move it failed: "+last.err.Error()
	}
	v.wait = v.wait || last.inFlight || !newlyForced && !d.due(last.retryAt)
	return move, v
}

func (d *decision) judge(move *Move) (result verdict) {
	for _, r := range d.rules {
		switch v := r.judge(d, move); {
		case v.wait && !d.overruled(v.cause, move.Pod.Workload):
			return v
		case !v.wait && v.reason != "":
			result = v
		}
	}
	return result
}

func (d *decision) exempt(p *snapshot.Pod) string {
	for _, e := range d.exemptions {
		if reason := e.exempt(d, p); reason != "" {
			return reason
		}
	}
	return ""
}
