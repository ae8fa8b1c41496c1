package drain

import (
	"fmt"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// sidecarRule tells of a Job that a sidecar may keep running for ever. It still waits:
// nothing in a pod says which container does the work, and an eviction runs the Job again.
func sidecarRule(v *view, move Move) verdict {
	p := move.Pod
	if p.Exit == nil {
		return verdict{}
	}
	reason, until := heldBy(p, v.roll.Options, v.now)
	if reason == "" {
		return verdict{}
	}
	v.due(until)
	return wait(report.Held, fmt.Sprintf("%s, but its container %s ended at %s with code %d, leaving only %s %s",
		reason, p.Exit.Container, p.Exit.At.UTC().Format(time.RFC3339), p.Exit.Code, strings.Join(p.Exit.Running, " and "), howToRelease(p)))
}
