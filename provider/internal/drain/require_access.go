package drain

import "github.com/eksroll/pulumi-eksroll/provider/internal/report"

const (
	otherRun    report.BarrierCause = "other-run"
	lockYielded report.BarrierCause = "lock-yielded"
	lockRefused report.BarrierCause = "lock-unavailable"
)

// Lock is how the run stands with the cluster's lock. The zero value is a run that holds it, or needs none.
type Lock struct {
	// Holder names the other run that has it.
	Holder string
	// Err is why it could not be taken or renewed.
	Err error
	// Yielded is true while the roll has let go of it, for the length of a hold.
	Yielded bool
}

// requireCredentials stops at once, since no wait brings credentials back.
func (d *decision) requireCredentials() {
	if d.roll.Expired != nil {
		d.bar(report.CredentialsExpired(d.roll.Expired))
	}
}

// requireLock lets one run at a time move pods in a cluster. Two would each take a step off the same workload.
func (d *decision) requireLock() {
	switch lock := d.roll.Lock; {
	case lock.Yielded:
		d.bar(report.Barrier{Cause: lockYielded, Effect: report.Freezes, Reason: "the cluster's lock has yet to be taken again"})
	case lock.Err != nil:
		d.bar(report.Barrier{
			Cause: lockRefused, Effect: report.Stalls, Subject: "the cluster's lock", Reason: "the cluster's lock cannot be taken: " + lock.Err.Error(),
			Remedy: "Mend what the reason names, and run the command again.",
		})
	case lock.Holder != "":
		reason := "another run is draining nodes in this cluster: " + lock.Holder
		d.bar(report.Barrier{
			Cause: otherRun, Effect: report.Freezes, Subject: "the cluster's lock", Reason: reason, Remedy: "Wait for that run to end.", Outcome: report.Waiting,
			Wording: report.Wording{Stage: "waiting: " + reason, Stop: "has to wait", WayOn: "Run `pulumi up` again to go on"},
		})
	}
}
