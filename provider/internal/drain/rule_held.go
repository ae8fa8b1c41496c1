package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// startGrace is how long a Job's pod may fail to start before it is taken to have no work to lose.
const startGrace = 10 * time.Minute

// heldRule waits for a pod that runs to an end, or asks not to be disturbed.
func heldRule(v *view, move Move) verdict {
	reason, until := heldBy(move.Pod, v.roll.Options, v.now)
	if reason == "" {
		return verdict{}
	}
	v.due(until)
	return wait(holdCause(move.Pod), reason+" "+howToRelease(move.Pod))
}

func holdCause(p *snapshot.Pod) report.Cause {
	if p.RunsToEnd {
		return report.Job
	}
	return report.Held
}

func howToRelease(p *snapshot.Pod) string {
	return "(to evict it, set " + acceptingLine(p.Workload.Namespace, p.Workload.Name) + ")"
}

// heldBy says why the pod should be left to end by itself, and until when if that is known.
func heldBy(p *snapshot.Pod, options Options, now time.Time) (reason string, until time.Time) {
	if options.accepts(p.Workload.Namespace, p.Workload.Name) {
		return "", time.Time{}
	}
	doNotDisrupt := p.Annotations[snapshot.DoNotDisruptAnnotation]
	if period, err := time.ParseDuration(doNotDisrupt); err == nil {
		until = p.Started.Add(period)
	}
	switch {
	case p.Annotations[snapshot.SafeToEvictAnnotation] == "false":
		return "it is marked " + snapshot.SafeToEvictAnnotation + `: "false"`, time.Time{}
	case doNotDisrupt == "true" || now.Before(until):
		return "it is marked " + snapshot.DoNotDisruptAnnotation, until
	case !p.RunsToEnd || p.Bare() || p.Annotations[snapshot.SafeToEvictAnnotation] == "true":
	case p.FailingSince.IsZero():
		return p.Workload.String() + " is still running", time.Time{}
	case now.Before(p.FailingSince.Add(startGrace)):
		return p.Workload.String() + " may yet start", p.FailingSince.Add(startGrace)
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
