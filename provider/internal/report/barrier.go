package report

import (
	"slices"
	"time"
)

// Barrier is one answer to "why is nothing moving?" that is no single pod's doing. It brings its own
// words, so the status line, a stop, a preview and the report need to know nothing of its cause.
type Barrier struct {
	Cause  BarrierCause
	Effect Effect
	// Subject is the group or the gate that the barrier is about, if any.
	Subject string
	// Reason is one line on what is in the way.
	Reason string
	// Detail is the Reason without its Subject, for the report. The default is the Reason.
	Detail string
	// Remedy is empty where nothing is wrong, as in a pause. A barrier that has one is a fault, and is listed with the blockers.
	Remedy string
	// Until is when a wait ends, if that is known.
	Until time.Time
	// Unsure is true for a fault that may be gone by the time of an update, so that a preview cannot tell.
	Unsure bool
	// Certain and Accept are as in a Blocker.
	Certain bool
	Accept  string
	// Outcome is what a run that stops for the barrier has come to. The default is Stopped.
	Outcome Outcome
	Wording Wording
}

// BarrierCause is a kind of barrier. That of a fault is its code in the report, and so never changes.
type BarrierCause string

// The causes that others ask about. The rest are declared where their barriers are made.
const (
	UnhealthyGroup BarrierCause = "unhealthy-group"
	Soaking        BarrierCause = "soaking"
	OnHold         BarrierCause = "on-hold"
	HookWaiting    BarrierCause = "hook-waiting"
	HookUnknown    BarrierCause = "hook-unknown"
	HookRefused    BarrierCause = "hook-refused"
	NoNodeStays    BarrierCause = "no-node-stays"
	LocalDataCode  BarrierCause = "local-data"
)

// Effect is what a barrier does to a roll.
type Effect int

// The effects, the mildest first. Under any but the first, no node is marked and no pod moves.
const (
	Waits   Effect = iota // the roll means to wait, so that is no stall
	Freezes               // the same, and nothing is a stall until this ends
	Stalls                // the roll stops if this lasts for drain.stallTimeout
	Stops                 // the roll stops now
	Harms                 // the roll stops now, and drain.rollback takes it back
	Aborts                // the roll is taken back now
	Ends                  // the drain has nothing more to protect, whatever else bars it
)

// Wording says a barrier better than its Reason alone does. Every field is optional.
type Wording struct {
	// Stage takes the place of the counts in the status line.
	Stage string
	// Stop completes "roll ", and WayOn says what to do then.
	Stop, WayOn string
	// Preview is the warning of a fault.
	Preview string
	// Phase completes "The roll is ", and Next "The next `pulumi up` ", in a preview of a roll that is under way.
	Phase, Next string
}

// CredentialsExpired is the barrier for a run that AWS or the cluster no longer lets in.
func CredentialsExpired(cause error) Barrier {
	return Barrier{
		Cause: "credentials-expired", Effect: Stops, Subject: "the run's credentials", Reason: cause.Error(),
		Remedy:  "Renew them, and run the command again. For a long roll, use credentials that renew themselves.",
		Wording: Wording{Stop: "stopped: its credentials have expired", WayOn: "Renew them and run `pulumi up` to go on"},
	}
}

func (h Barrier) isFault() bool { return h.Remedy != "" }

// Barriers are in the order in which they count.
type Barriers []Barrier

// Find returns the first that a function wants.
func (barriers Barriers) Find(wanted func(Barrier) bool) (Barrier, bool) {
	if i := slices.IndexFunc(barriers, wanted); i >= 0 {
		return barriers[i], true
	}
	return Barrier{}, false
}

// Has reports whether one has a cause.
func (barriers Barriers) Has(cause BarrierCause) bool {
	return slices.ContainsFunc(barriers, func(h Barrier) bool { return h.Cause == cause })
}

// Gravest returns the first of those with the gravest effect. If there are none, that is one which only waits.
func (barriers Barriers) Gravest() (gravest Barrier) {
	for _, h := range barriers {
		if h.Effect > gravest.Effect {
			gravest = h
		}
	}
	return gravest
}

// Halt reports whether the roll must do nothing at all.
func (barriers Barriers) Halt() bool { return barriers.Gravest().Effect > Waits }

// HaltOnlyFor reports whether no barrier with another cause halts the roll.
func (barriers Barriers) HaltOnlyFor(causes ...BarrierCause) bool {
	return !slices.ContainsFunc(barriers, func(h Barrier) bool { return h.Effect > Waits && !slices.Contains(causes, h.Cause) })
}

// Freeze returns the first that freezes the roll.
func (barriers Barriers) Freeze() (Barrier, bool) {
	return barriers.Find(func(h Barrier) bool { return h.Effect == Freezes })
}

// WaitsUntil is when the last wait ends, or zero.
func (barriers Barriers) WaitsUntil() (until time.Time) {
	for _, h := range barriers {
		if h.Effect == Waits && h.Until.After(until) {
			until = h.Until
		}
	}
	return until
}

func (barriers Barriers) faults() Barriers {
	return slices.DeleteFunc(slices.Clone(barriers), func(h Barrier) bool { return !h.isFault() })
}

func (barriers Barriers) reasons() (lines []string) {
	for _, h := range barriers {
		lines = append(lines, h.Reason)
	}
	return lines
}
