package drainer

import (
	"os"
	"strconv"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// announcement is the line for a mark that ends a node's turn for the first time.
func (r *loop) announcement(plan drain.Plan, mark drain.Mark) string {
	if mark.Turn == nil || !mark.Turn.Over || r.announced[mark.Node] {
		return ""
	}
	r.announced[mark.Node], r.drained = true, min(max(r.drained, plan.Drained)+1, plan.OldNodes)
	return report.Drained(mark.Node, mark.Left, time.Since(mark.Turn.Began), r.drained, plan.OldNodes)
}

// tell updates the status line, at most once a second because CI logs print every one.
func (r *loop) tell(plan drain.Plan) {
	r.heartbeat.show(plan.Status)
	if plan.Lagging != "" && !r.warnedOfLag && r.roll.Stage.Moves() {
		r.warnedOfLag = true
		r.log.Warning(plan.GoingOn())
	}
	for _, warning := range plan.Warnings {
		if !r.announced[warning] {
			r.announced[warning] = true
			r.log.Warning(warning)
		}
	}
	r.statusDue = r.statusAt.Add(statusInterval)
	if time.Now().Before(r.statusDue) {
		return
	}
	plan.TimeLeft = r.estimate()
	switch gist, now := plan.Gist(), time.Now(); {
	case plan.Done:
	case gist != r.gist:
		r.gist, r.changedAt, r.statusAt = gist, now, now
		r.log.InfoStatus(plan.Line())
		r.offerProgress(plan)
	case now.Sub(r.statusAt) >= quietInterval && plan.SoakLeft() == 0: // a soak counts the minutes itself
		r.statusAt = now
		r.log.InfoStatus(plan.Line() + " (for " + report.Brief(now.Sub(r.changedAt).Truncate(time.Minute)) + ")")
	}
	r.statusDue = time.Time{} // the polls wake the loop often enough
}

// estimate looks anew only once a minute, since it reads every pod.
func (r *loop) estimate() time.Duration {
	if r.roll.Stage == drain.Drain && time.Since(r.estimatedAt) >= time.Minute {
		r.live.Locked(func(c *snapshot.Cluster) {
			r.timeLeft, r.estimatedAt = drain.TimeLeft(c, r.roll, time.Now()), time.Now()
		})
	}
	return r.timeLeft
}

// conclude tells of a roll that has come through its stage.
func (r *loop) conclude(plan drain.Plan) {
	r.offerProgress(plan)
	if r.gist != "" { // Pulumi goes on showing the last one
		r.log.InfoStatus(lastLine(r.roll, plan))
	}
	switch {
	case len(plan.Left) == 0, r.roll.Stage != drain.Drain, r.roll.RescuesOnly:
	case r.roll.Back:
		r.log.Warning(plan.NotBack())
	case r.roll.EndsOldNodes():
		r.log.Warning(plan.LeftBehind())
	}
}

func lastLine(roll drain.Roll, plan drain.Plan) string {
	switch {
	case roll.Stage == drain.Soak:
		return "the soak has passed"
	case !roll.Stage.Moves(), roll.RescuesOnly:
		return "closed " + report.Count(plan.OldNodes, "node") + " to new pods"
	}
	return plan.Counts()
}

func (r *loop) offerProgress(plan drain.Plan) {
	if r.roll.Stopping {
		return // it counts nothing
	}
	r.log.Progress(func() report.Status {
		r.live.Locked(func(c *snapshot.Cluster) { plan.Roster = drain.Roster(c, r.roll) })
		return plan.Status
	})
}

func debugging() bool {
	set, _ := strconv.ParseBool(os.Getenv("EKSROLL_DEBUG"))
	return set
}

// logDecisions logs those that differ from the last plan's.
func (r *loop) logDecisions(plan drain.Plan) {
	latest := map[string]drain.Note{}
	for _, note := range plan.Notes {
		if _, repeated := latest[note.Subject]; repeated {
			continue
		}
		if latest[note.Subject] = note; r.noted[note.Subject] != note {
			r.log.Info("debug: " + note.String())
		}
	}
	r.noted = latest
}
