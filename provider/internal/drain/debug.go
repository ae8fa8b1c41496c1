package drain

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Note is one decision about a node or a pod, for EKSROLL_DEBUG.
type Note struct{ Subject, Decision, Rule string }

func (n Note) String() string { return n.Subject + ": " + n.Decision + " [" + n.Rule + "]" }

// note names the rule by its function, which is what a maintainer would look for.
func (d *decision) note(subject, decision string, rule any) {
	if d.roll.Debug {
		name := runtime.FuncForPC(reflect.ValueOf(rule).Pointer()).Name()
		d.plan.Notes = append(d.plan.Notes, Note{subject, decision, name[strings.LastIndex(name, ".")+1:]})
	}
}

func (d *decision) noteRuling(p *snapshot.Pod, r ruling) {
	var by any = (*view).consider
	if r.by != nil {
		by = r.by
	}
	decision := [...]string{Evict: "is evicted", Surge: "is surged", Delete: "is deleted"}[r.move.How]
	if r.wait {
		decision = "waits"
	}
	d.note("pod "+p.String(), strings.TrimSuffix(decision+": "+r.reason, ": "), by)
}

func (d *decision) noteBarriers(barriers report.Barriers, by condition) {
	for _, h := range barriers {
		d.note(strings.TrimSpace("the roll, on "+string(h.Cause)+" "+h.Subject), h.Reason, by)
	}
}

// noteNodes says where each old node stands, and why each pod stays that a drained one keeps.
func (d *decision) noteNodes() {
	if !d.roll.Debug {
		return
	}
	for _, n := range d.old {
		switch subject := "node " + n.Name; {
		case n.TurnOver():
			d.note(subject, "is drained", (*decision).drain)
		case n.InTurn():
			d.note(subject, "has its turn", (*decision).admitted)
		case !d.isClosed(n):
			d.note(subject, "is to be closed", (*view).isClosed)
		case !d.isDue(n):
			d.note(subject, "waits for its wave", (*view).isDue)
		default:
			d.note(subject, "waits for its turn", (*decision).admitted)
		}
	}
	for _, left := range d.plan.Left {
		d.note("pod "+left.Subject, "stays: "+left.Reason, (*view).exempt)
	}
}
