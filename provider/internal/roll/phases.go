package roll

import "context"

// Phase is one stage of a roll.
type Phase string

// The phases. Announce is where the new Drain begins, and Survey where the old one does.
const (
	Announce   Phase = "Announce"   // write on each old group who takes over
	Survey     Phase = "Survey"     // find out whether the group has a successor
	Connect    Phase = "Connect"    // reach the cluster
	Reopen     Phase = "Reopen"     // take back a teardown, or a rollback, of the group that is to stay
	Cordon     Phase = "Cordon"     // await a healthy successor, then cordon the old nodes
	Close      Phase = "Close"      // keep late nodes of the old groups from taking pods
	DrainEarly Phase = "DrainEarly" // drain the groups whose own Drain cannot be counted on
	Drain      Phase = "Drain"      // move the pods
	Soak       Phase = "Soak"       // keep the old group while gates and workloads are watched
	RollBack   Phase = "RollBack"   // move the pods back, and fail
	Release    Phase = "Release"    // take the roll's marks off the new nodes
	TearDown   Phase = "TearDown"   // move what can move, for a group with no successor
	SignOff    Phase = "SignOff"    // record that the old Drain has run
	Done       Phase = "Done"       // return to Pulumi
)

// outcome is how a phase ended. An error ends the session, and keeps every group, unless it comes with harmDone.
type outcome string

const (
	finished       outcome = ""
	leftAlone      outcome = "nothing to do"
	noRoll         outcome = "no old group"
	wasClosed      outcome = "teardown or rollback taken back"
	drainIsPending outcome = "the old Drain will run"
	noDrainPending outcome = "it may not"
	inOldDrain     outcome = "in the old Drain"
	noSuccessor    outcome = "no successor"
	harmDone       outcome = "harm done"
	goingBack      outcome = "abort, or rollback unfinished"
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
		{Announce, (*Session).announce, false, to{finished: Connect, leftAlone: Done}},
		{Survey, (*Session).survey, false, to{finished: Connect, noSuccessor: TearDown, noRoll: SignOff, leftAlone: Done}},
		{Connect, (*Session).connect, false, to{finished: Cordon, wasClosed: Reopen, goingBack: RollBack, noRoll: Release, leftAlone: Done}},
		{Reopen, (*Session).reopen, true, to{finished: Cordon}},
		{Cordon, (*Session).cordon, true, to{finished: Close, noSuccessor: TearDown, harmDone: RollBack}},
		{Close, (*Session).close, true, to{drainIsPending: Done, noDrainPending: DrainEarly, inOldDrain: Drain}},
		{DrainEarly, (*Session).drainEarly, false, to{finished: Soak, drainIsPending: Done, harmDone: RollBack}},
		{Drain, (*Session).drain, true, to{finished: Soak, noSuccessor: TearDown, harmDone: RollBack}},
		{Soak, (*Session).soak, true, to{finished: Release, harmDone: RollBack}},
		{RollBack, (*Session).rollBack, true, to{}},
		{Release, (*Session).release, true, to{finished: SignOff}},
		{TearDown, (*Session).tearDown, false, to{finished: SignOff}},
		{SignOff, (*Session).signOff, false, to{finished: Done}},
	}
}
