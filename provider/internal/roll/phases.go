package roll

import "context"

// Phase is one stage of a roll.
type Phase string

// The phases. Claim is where the new Drain begins, and Survey where the old one does.
const (
	Claim      Phase = "Claim"      // write on each old group who takes over
	Survey     Phase = "Survey"     // find out whether the group has a successor
	Connect    Phase = "Connect"    // reach the cluster
	Reopen     Phase = "Reopen"     // take back a teardown of the group that stays
	Cordon     Phase = "Cordon"     // await a healthy successor, then cordon the old nodes
	Close      Phase = "Close"      // keep late nodes of the old groups from taking pods
	DrainEarly Phase = "DrainEarly" // drain the groups whose own Drain cannot be counted on
	Drain      Phase = "Drain"      // move the pods
	Release    Phase = "Release"    // take the roll's marks off the new nodes
	TearDown   Phase = "TearDown"   // move what can move, for a group with no successor
	SignOff    Phase = "SignOff"    // record that the old Drain has run
	Done       Phase = "Done"       // return to Pulumi
)

// outcome is how a phase ended. An error is none: it ends the session, and keeps every group.
type outcome string

const (
	finished       outcome = ""
	leftAlone      outcome = "nothing to do"
	noRoll         outcome = "no old group"
	wasTornDown    outcome = "teardown taken back"
	drainIsPending outcome = "the old Drain will run"
	noDrainPending outcome = "it may not"
	inOldDrain     outcome = "in the old Drain"
	noSuccessor    outcome = "no successor"
)

type row struct {
	phase Phase
	work  func(*Session, context.Context) (outcome, error)
	// shared is true for work that the old Drains of one family, which Pulumi deletes side by side, do once between them.
	shared bool
	next   map[outcome]Phase
}

func phases() []row {
	type to = map[outcome]Phase
	return []row{
		{Claim, (*Session).claim, false, to{finished: Connect, leftAlone: Done}},
		{Survey, (*Session).survey, false, to{finished: Connect, noSuccessor: TearDown, noRoll: SignOff, leftAlone: Done}},
		{Connect, (*Session).connect, false, to{finished: Cordon, wasTornDown: Reopen, noRoll: Release, leftAlone: Done}},
		{Reopen, (*Session).release, false, to{finished: Cordon}},
		{Cordon, (*Session).cordon, true, to{finished: Close, noSuccessor: TearDown}},
		{Close, (*Session).close, true, to{drainIsPending: Done, noDrainPending: DrainEarly, inOldDrain: Drain}},
		{DrainEarly, (*Session).drainEarly, false, to{finished: Release, drainIsPending: Done}},
		{Drain, (*Session).drain, true, to{finished: Release, noSuccessor: TearDown}},
		{Release, (*Session).release, true, to{finished: SignOff}},
		{TearDown, (*Session).tearDown, false, to{finished: SignOff}},
		{SignOff, (*Session).signOff, false, to{finished: Done}},
	}
}
