package report

import (
	"slices"
	"time"
)

// Hold is one answer to "why is nothing moving?" that is no single pod's doing. It brings its own
// words, so the status line, a stop, a preview and the report need to know nothing of its cause.
type Hold struct {
	Cause  HoldCause
	Effect Effect
	// Subject is the group or the gate that the hold is about, if any.
	Subject string
	// Reason is one line on what is in the way.
	Reason string
	// Detail is the Reason without its Subject, for the report. The default is the Reason.
	Detail string
	// Remedy is empty where nothing is wrong, as in a pause. A hold that has one is a fault, and is listed with the blockers.
	Remedy string
	// Until is when a wait ends, if that is known.
	Until time.Time
	// Unsure is true for a fault that may be gone by the time of an update, so that a preview cannot tell.
	Unsure bool
	// Outcome is what a run that stops for the hold has come to. The default is Stopped.
	Outcome Outcome
	Wording Wording
}

// HoldCause is a kind of hold. That of a fault is its code in the report, and so never changes.
type HoldCause string

// The causes that others ask about. The rest are declared where their holds are made.
const (
	UnhealthyGroup HoldCause = "unhealthy-group"
	Soaking        HoldCause = "soaking"
	NoNodeStays    HoldCause = "no-node-stays"
	LocalDataCode  HoldCause = "local-data"
)

// Effect is what a hold does to a roll.
type Effect int

// The effects, the mildest first. Under any but the first, no node is marked and no pod moves.
const (
	Waits   Effect = iota // the roll means to wait, so that is no stall
	Freezes               // the same, and nothing is a stall until this ends
	Stalls                // the roll stops if this lasts for drain.stallTimeout
	Stops                 // the roll stops now
	Harms                 // the roll stops now, and drain.rollback takes it back
	Aborts                // the roll is taken back now
	Ends                  // the drain has nothing more to protect, whatever else holds it
)

// Wording says a hold better than its Reason alone does. Every field is optional.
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

// CredentialsExpired is the hold for a run that AWS or the cluster no longer lets in.
func CredentialsExpired(cause error) Hold {
	return Hold{
		Cause: "credentials-expired", Effect: Stops, Subject: "the run's credentials", Reason: cause.Error(),
		Remedy:  "Renew them, and run the command again. For a long roll, use credentials that renew themselves.",
		Wording: Wording{Stop: "stopped: its credentials have expired", WayOn: "Renew them and run `pulumi up` to go on"},
	}
}

func (h Hold) isFault() bool { return h.Remedy != "" }

// Holds are in the order in which they count.
type Holds []Hold

// Find returns the first that a function wants.
func (holds Holds) Find(wanted func(Hold) bool) (Hold, bool) {
	if i := slices.IndexFunc(holds, wanted); i >= 0 {
		return holds[i], true
	}
	return Hold{}, false
}

// Has reports whether one has a cause.
func (holds Holds) Has(cause HoldCause) bool {
	return slices.ContainsFunc(holds, func(h Hold) bool { return h.Cause == cause })
}

// Gravest returns the first of those with the gravest effect. If there are none, that is one which only waits.
func (holds Holds) Gravest() (gravest Hold) {
	for _, h := range holds {
		if h.Effect > gravest.Effect {
			gravest = h
		}
	}
	return gravest
}

// Halt reports whether the roll must do nothing at all.
func (holds Holds) Halt() bool { return holds.Gravest().Effect > Waits }

// HaltOnlyFor reports whether no hold with another cause halts the roll.
func (holds Holds) HaltOnlyFor(causes ...HoldCause) bool {
	return !slices.ContainsFunc(holds, func(h Hold) bool { return h.Effect > Waits && !slices.Contains(causes, h.Cause) })
}

// Freeze returns the first that freezes the roll.
func (holds Holds) Freeze() (Hold, bool) {
	return holds.Find(func(h Hold) bool { return h.Effect == Freezes })
}

// WaitsUntil is when the last wait ends, or zero.
func (holds Holds) WaitsUntil() (until time.Time) {
	for _, h := range holds {
		if h.Effect == Waits && h.Until.After(until) {
			until = h.Until
		}
	}
	return until
}

func (holds Holds) faults() Holds {
	return slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool { return !h.isFault() })
}
