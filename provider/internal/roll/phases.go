package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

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
	Resize     Phase = "Resize"     // drain and end a group's surplus nodes, or grow it
	Release    Phase = "Release"    // take the roll's marks off the new nodes
	Relieve    Phase = "Relieve"    // end the old instances, for a group that waits its turn
	TearDown   Phase = "TearDown"   // drain a group that has no successor
	SignOff    Phase = "SignOff"    // record that the old Drain has run
	Done       Phase = "Done"       // return to Pulumi
)

// outcome is how a phase ended. An error ends the Drain's work, and keeps every group, unless it comes with harmDone.
type outcome string

const (
	finished       outcome = ""
	leftAlone      outcome = "nothing to do"
	noRoll         outcome = "no old group"
	wasClosed      outcome = "teardown or rollback taken back"
	drainIsPending outcome = "the old Drain will run"
	noDrainPending outcome = "it may not"
	noSuccessor    outcome = "no successor"
	harmDone       outcome = "harm done"
	otherSize      outcome = "another size"
	othersWait     outcome = "another group waits"
	goingBack      outcome = "abort, or rollback in force"
)

type row struct {
	phase Phase
	work  func(context.Context) (outcome, error)
	next  to
}

type to = map[outcome]Phase

func (s *arriving) phases() []row {
	return []row{
		{Announce, s.announce, to{finished: Connect, leftAlone: Done}},
		{Connect, s.connect, to{finished: Cordon, wasClosed: Reopen, goingBack: RollBack, noRoll: Release, otherSize: Resize, leftAlone: Done, drainIsPending: Done}},
		{Resize, s.resize, to{finished: Release}},
		{Reopen, s.reopen, to{finished: Cordon}},
		{Cordon, s.cordon, to{finished: Close, harmDone: RollBack}},
		{Close, s.closeAndHide, to{drainIsPending: Done, noDrainPending: DrainEarly}},
		{DrainEarly, s.drainEarly, to{finished: Soak, drainIsPending: Done, harmDone: RollBack}},
		{Soak, s.soak, to{finished: Release, harmDone: RollBack}},
		{RollBack, s.rollBack, to{}},
		{Release, s.releaseAndKeep, to{finished: Done, othersWait: Relieve}},
		{Relieve, s.relieve, to{finished: Done}},
	}
}

func (s *retiring) phases() []row {
	return []row{
		{Survey, s.survey, to{finished: Connect, noSuccessor: TearDown, noRoll: SignOff, leftAlone: Done}},
		{Connect, s.connect, to{finished: Cordon, goingBack: RollBack, noRoll: Release}},
		s.shared(row{Cordon, s.cordon, to{finished: Close, noSuccessor: TearDown, harmDone: RollBack}}),
		s.shared(row{Close, s.close, to{finished: Drain}}),
		s.shared(row{Drain, s.drain, to{finished: Soak, noSuccessor: TearDown, harmDone: RollBack}}),
		s.shared(row{Soak, s.soak, to{finished: Release, harmDone: RollBack}}),
		s.shared(row{RollBack, s.rollBack, to{}}),
		s.shared(row{Release, s.release, to{finished: SignOff}}),
		{TearDown, s.tearDown, to{finished: SignOff}},
		{SignOff, s.signOff, to{finished: Done}},
	}
}

// walk goes through a table from its first row.
func (s *handover) walk(ctx context.Context, table []row) error {
	s.locks = &locks{}
	defer s.locks.release()
	for phase := table[0].phase; phase != Done; {
		current := table[slices.IndexFunc(table, func(r row) bool { return r.phase == phase })]
		result, err := current.work(ctx)
		if err != nil && (result != harmDone || !errors.As(err, &s.harm)) {
			return err
		}
		phase = current.next[result]
		if phase == "" {
			return fmt.Errorf("the phase %s has no way on after %q", current.phase, result)
		}
	}
	return nil
}
