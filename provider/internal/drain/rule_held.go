package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A pod that has not started for so long has no work to lose. One in which the kubelet finds no fault may be pulling a large image.
const startGrace, creationGrace = 10 * time.Minute, time.Hour

// heldRule waits for a pod that runs to an end, or asks not to be disturbed.
func heldRule(v *view, move Move) verdict {
	reason, until := heldBy(move.Pod, v.roll.Options, v.now)
	if reason == "" {
		return verdict{}
	}
	v.due(until)
	return wait(heldCause(move.Pod), reason+" "+howToRelease(move.Pod))
}

func heldCause(p *snapshot.Pod) report.Cause {
	if p.RunsToEnd {
		return report.Job
	}
	return report.Held
}

func howToRelease(p *snapshot.Pod) string {
	return "(to evict it, set " + acceptingLine(p.Namespace, lastingName(p)) + ")"
}

// heldBy says why the pod should be left to end by itself, and until when if that is known.
func heldBy(p *snapshot.Pod, options Options, now time.Time) (reason string, until time.Time) {
	if options.acceptsPod(p) {
		return "", time.Time{}
	}
	reason, until = whyWaitedFor(p, now)
	if reason == "" || p.FailingSince.IsZero() {
		return reason, until
	}
	givenUp := p.FailingSince.Add(startGrace)
	if p.Creating {
		givenUp = p.FailingSince.Add(creationGrace)
	}
	if now.Before(givenUp) {
		return p.Workload.String() + " may yet start", Earliest(givenUp, until)
	}
	return "", time.Time{}
}

func whyWaitedFor(p *snapshot.Pod, now time.Time) (reason string, until time.Time) {
	doNotDisrupt := p.Annotations[snapshot.DoNotDisruptAnnotation]
	if period, err := time.ParseDuration(doNotDisrupt); err == nil {
		until = p.Started.Add(period)
	}
	switch {
	case p.Annotations[snapshot.SafeToEvictAnnotation] == "false":
		return "it is marked " + snapshot.SafeToEvictAnnotation + `: "false"`, time.Time{}
	case doNotDisrupt == "true" || now.Before(until):
		return "it is marked " + snapshot.DoNotDisruptAnnotation, until
	case p.Bare() || p.Annotations[snapshot.SafeToEvictAnnotation] == "true":
	case p.RunsToEnd:
		if p.CronJob != "" {
			return "a run of CronJob " + p.Namespace + "/" + p.CronJob + " is still running", time.Time{}
		}
		return p.Workload.String() + " is still running", time.Time{}
	case p.MayEnd:
		return "its restartPolicy lets it end, so it is waited for, but a pod of " + p.Workload.String() + " may never end", time.Time{}
	}
	return "", time.Time{}
}

// bareRule keeps a pod that nothing would bring back.
func bareRule(v *view, move Move) verdict {
	if move.Pod.Bare() && !v.roll.EvictBarePods {
		return wait(report.Bare, "it has no controller, so it would not come back (drain.evictBarePods lets it go)")
	}
	return verdict{}
}
