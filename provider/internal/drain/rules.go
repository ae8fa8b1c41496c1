package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A rule judges a request that a pod go.
type rule func(*view, Move) verdict

// rules are asked in this order, and the first to say wait has the last word.
func rules() []rule {
	return slices.Concat(podRules(), []rule{dataRule}, floorRules(), []rule{lastingPlaceRule, fitRule, admissionRule})
}

// rulesOfAnyMove leaves out those that hold only because the old nodes are to end.
func rulesOfAnyMove() []rule {
	return slices.Concat(podRules(), floorRules(), []rule{fitRule, admissionRule})
}

// podRules ask whether the pod itself may go.
func podRules() []rule {
	return []rule{
		partitionRule,
		sidecarRule,
		heldRule,
		bareRule,
		claimRule,
		trialRule,
	}
}

// floorRules ask whether others can do without it now.
func floorRules() []rule {
	return []rule{
		returningRule,
		perNodeRule,
		siblingRule,
		surgeRule,
		floorRule,
		poolRule,
		leaderRule,
		switchoverRule,
		webhookRule,
		injectorRule,
		balancerRule,
		availableRule,
		sharedBudgetRule,
		budgetRule,
	}
}

// An exemption says why a node need not wait for a pod, if it need not.
type exemption func(*view, *snapshot.Pod) (reason string)

func exemptions() []exemption {
	return []exemption{
		partitionExemption,
		pulumiPodExemption,
		returningExemption,
		stuckExemption,
	}
}

// A notice says what a preview should tell of a pod that is not known to stop the roll, if anything.
type notice func(*view, *snapshot.Pod) (reason string)

func notices() []notice {
	return []notice{
		preStopNotice,
		siblingNotice,
		availableNotice,
		returningNotice,
		graceNotice,
	}
}

// verdict is what a rule makes of a request. The zero value lets it through. A reason with no wait lets
// through a request that is expected to fail, and a wait with no reason leaves the telling to another pod.
type verdict struct {
	wait   bool
	cause  report.Cause
	reason string
	// instead is the request that the later rules are to judge, if it is another.
	instead  *Move
	warnings []string
	// place is where the pod's replacement would go, or what is in its way.
	place *fit.Finding
	// question is a dry run that the request waits for.
	question *Question
}

func wait(cause report.Cause, reason string) verdict {
	return verdict{wait: true, cause: cause, reason: reason}
}

// ruling is what all the rules make of a pod: the request to make about it, which is to be sent unless the verdict says wait.
type ruling struct {
	move Move
	verdict
	// by is the last rule that had anything to say, if any had.
	by rule
	// unasked are the rules after the one that said wait.
	unasked []rule
}

func (v *view) consider(p *snapshot.Pod) ruling {
	last, w := v.memory.moves[p.UID], p.Workload
	move := Move{Pod: p, budgets: v.cluster.BudgetsOf(p)}
	if v.overruled(report.Budget, w) || v.overruled(report.Refused, w) || v.isSurplus(move) {
		move = Move{Pod: p, How: Delete}
	}
	switch {
	case !p.Terminating() && last != nil && last.inFlight && last.probe && len(move.budgets) > 0:
		return ruling{move: move, verdict: wait(report.Budget, describeBudgets(move.budgets))}
	case p.Terminating() || v.memory.mayGo(p) && last.err == nil:
		return ruling{move: move, verdict: wait(report.Terminating, v.whyTerminating(p))}
	case !v.memory.mayGo(p):
		return v.judge(move, v.rules)
	}
	// The last request failed. Its repeat passes the same rules.
	newlyForced := move.How == Delete && last.how != Delete
	r := v.judge(move, v.rules)
	if r.reason == "" {
		r.cause, r.reason = report.Refused, "the request to move it failed: "+last.err.Error()
	}
	r.wait = r.wait || last.inFlight || !newlyForced && !v.due(last.retryAt)
	return r
}

func (v *view) judge(move Move, rules []rule) ruling {
	r := ruling{move: move}
	for i, rule := range rules {
		said := rule(v, r.move)
		if said.instead != nil {
			r.move, r.by = *said.instead, rule
		}
		r.warnings, r.question = append(r.warnings, said.warnings...), said.question
		if said.place != nil {
			r.place = said.place
		}
		switch {
		case said.wait && !v.overruled(said.cause, move.Pod.Workload):
			r.wait, r.cause, r.reason, r.by, r.unasked = true, said.cause, said.reason, rule, rules[i+1:]
			return r
		case !said.wait && said.reason != "":
			r.cause, r.reason = said.cause, said.reason
		}
	}
	return r
}

func (v *view) exempt(p *snapshot.Pod) string {
	for _, exemption := range v.exemptions {
		if reason := exemption(v, p); reason != "" {
			return reason
		}
	}
	return ""
}
