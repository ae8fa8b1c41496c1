package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// An answer stands for so long. A refusal is asked about again sooner, since somebody may be mending it.
const admittedFor, refusedFor = time.Minute, 5 * time.Second

// Question asks the API server, by a dry run, whether it would admit a pod's replacement.
type Question struct {
	Pod *snapshot.Pod
	// Surge is set to ask about that request as well.
	Surge *Move
}

// Answer is zero for yes.
type Answer struct {
	// Refusal is the API server's reason for a no, and SurgeRefusal the same for the surge.
	Refusal, SurgeRefusal string
	// Err is why there is no answer for now, as while a webhook is down.
	Err error
	// Forbidden is true if the identity may not ask.
	Forbidden bool
}

// DryRuns holds the answers that a drain has had. With none, it asks nothing.
type DryRuns struct {
	answers map[snapshot.Workload]timedAnswer
	asking  map[snapshot.Workload]bool
	// forbiddenIn holds namespaces.
	forbiddenIn map[string]bool
}

type timedAnswer struct {
	Answer
	until time.Time
}

// NewDryRuns returns those of a drain that has asked nothing yet.
func NewDryRuns() *DryRuns {
	return &DryRuns{answers: map[snapshot.Workload]timedAnswer{}, asking: map[snapshot.Workload]bool{}, forbiddenIn: map[string]bool{}}
}

// Ask returns the questions to send: one for a workload, and no more than leave so many on their way.
func (r *DryRuns) Ask(questions []Question, most int) (sent []Question) {
	for _, q := range questions {
		if !r.asking[q.Pod.Workload] && len(r.asking) < most {
			sent, r.asking[q.Pod.Workload] = append(sent, q), true
		}
	}
	return sent
}

// Answered records an answer.
func (r *DryRuns) Answered(q Question, a Answer, now time.Time) {
	w, stands := q.Pod.Workload, admittedFor
	if a.Refusal != "" || a.Err != nil {
		stands = refusedFor
	}
	delete(r.asking, w)
	r.answers[w], r.forbiddenIn[w.Namespace] = timedAnswer{a, now.Add(stands)}, a.Forbidden
}

// admissionRule keeps a pod whose replacement the API server would refuse. Not even a rollback could bring that pod back.
func admissionRule(v *view, move Move) verdict {
	p, w, runs := move.Pod, move.Pod.Workload, v.roll.DryRuns
	if !v.needsAdmission(p) {
		return verdict{}
	}
	if quota := v.cluster.QuotaWithoutRoom(p, 0); quota != "" {
		return wait(report.Room, "ResourceQuota "+quota+" is overdrawn, and would refuse its replacement")
	}
	if runs == nil || runs.forbiddenIn[w.Namespace] || v.overruled(report.Inadmissible, w) {
		return verdict{}
	}
	last := runs.answers[w]
	said := last.verdict(p)
	if said.wait && v.due(last.until) || !last.until.After(v.now) {
		said.question = &Question{Pod: p}
		if !said.wait {
			said.wait, said.cause = true, report.Room
		}
	}
	return said
}

func (a Answer) verdict(p *snapshot.Pod) verdict {
	switch {
	case a.Refusal != "":
		return wait(report.Inadmissible, "the API server would refuse its replacement: "+a.Refusal+
			" (to move it all the same, set "+acceptingLine(p.Namespace, p.Workload.Name)+")")
	case a.Err != nil:
		return wait(report.Room, "the API server cannot admit its replacement now: "+a.Err.Error())
	}
	return verdict{}
}

// needsAdmission is false for a pod that its workload does not have to lose. That may be the very webhook that admission lacks.
func (v *view) needsAdmission(p *snapshot.Pod) bool {
	return v.needsRoom(p) && !v.needsRescue(p) && !p.Node.Unreachable && !v.roll.accepts(p.Namespace, p.Workload.Name) &&
		(p.Serving() || len(v.cluster.OwnWebhooks(p))+len(v.cluster.Injectors(p)) == 0)
}

// Questions has one for each workload on the old nodes, for a preview to ask all at once.
func Questions(c *snapshot.Cluster, roll Roll, now time.Time) (questions []Question) {
	roll.Surplus = roll.ChooseSurplus(c, now)
	v, asked := newView(c, NewMemory(), roll, now), map[snapshot.Workload]bool{}
	for _, n := range v.old {
		pods, _ := v.podsToMove(n)
		for _, p := range pods {
			held, _ := heldBy(p, roll.Options, now)
			if asked[p.Workload] || p.Terminating() || !v.needsAdmission(p) || p.MayEnd && held != "" {
				continue
			}
			q := Question{Pod: p}
			if surge := surgeRule(v, Move{Pod: p, budgets: c.BudgetsOf(p)}).instead; surge != nil {
				q.Surge = surge
			}
			questions, asked[p.Workload] = append(questions, q), true
		}
	}
	return questions
}

// refusal is what a preview has been told of a pod's workload.
func (r *DryRuns) refusal(p *snapshot.Pod) verdict {
	if r == nil {
		return verdict{}
	}
	a := r.answers[p.Workload]
	if a.Refusal == "" && a.SurgeRefusal != "" {
		return surgeRefused(p.Workload, a.SurgeRefusal)
	}
	return a.verdict(p)
}
