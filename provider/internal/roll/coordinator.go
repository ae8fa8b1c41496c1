package roll

import (
	"context"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Coordinator runs the rolls of one Pulumi run, and holds what their Drains share.
type Coordinator struct {
	// Plugin identifies this instance of the plugin.
	Plugin string
	// Stack is project/stack.
	Stack string
	// Open reaches the groups of one kind as an identity.
	Open func(context.Context, cloud.Identity, cloud.Kind) (World, error)
	// DestroyGrace is how long a teardown gives the other groups of a destroy to cordon their nodes, if it does not know them.
	DestroyGrace time.Duration

	// shared holds a *sharedRoll for each rollKey.
	shared sync.Map
	// pending holds a *arriving for each owner whose roll has arrived in this run, and is left to its old Drain.
	pending sync.Map
	// gates holds a func() ([]*gate.Gate, error) for each owner.
	gates sync.Map
	// cleared holds a func() (cloud.Group, error) for the ARN of each group that an earlier shrink or teardown has marked.
	cleared sync.Map
	// hooked holds a *hookedRoll for each owner that is owed its afterRoll.
	hooked  sync.Map
	leaving blocking.Mutex
	// coming holds a *drain.NodeTemplate for each owner whose roll has no spare node.
	coming sync.Map
}

// Expect tells the Drains of an owner what its new nodes will be like.
func (c *Coordinator) Expect(owner string, nodes *drain.NodeTemplate) { c.coming.Store(owner, nodes) }

func (c *Coordinator) newHandover(g Generation, log report.Log) handover {
	return handover{coordinator: c, log: log, owner: g.Owner, settings: g.Settings, course: drain.CourseOnto(g.Waves), locks: &locks{}}
}

// Arrive returns once every predecessor is either drained or sure to be before its
// deletion. It updates a.Record even when it fails.
func (c *Coordinator) Arrive(ctx context.Context, a *Arrival, log report.Log) error {
	s := &arriving{handover: c.newHandover(a.Generation, log), arrival: a}
	defer s.locks.release()
	err := s.arrive(ctx)
	if err == nil {
		err = s.recordArrived(ctx)
	}
	if err != nil || !a.AwaitsOldDrain() || a.awaited || s.spansAnUpgrade() {
		c.afterRoll(ctx, a.Owner, err)
	}
	return err
}

// Finish takes a roll that has arrived in this run to its end, and ends the old instances, so that the next group can begin.
// After an error, mayRetry is true if the run can go on: the old groups' own Drains then keep them from being deleted.
func (c *Coordinator) Finish(ctx context.Context, a *Arrival, log report.Log) (mayRetry bool, err error) {
	a.Before, a.awaited, a.Resize = a.Generation, true, nil
	a.Settings.Retry = false // the arrival has seen to that
	err = c.Arrive(ctx, a, log)
	return a.mayRetry, err
}

// Retire drains a group for its successor, or for the rest of the cluster if it has none. When it succeeds, Pulumi deletes the group.
func (c *Coordinator) Retire(ctx context.Context, retirement *Retirement, log report.Log) error {
	s := &retiring{c.newHandover(Generation{Owner: retirement.Owner}, log), retirement}
	defer s.locks.release()
	return s.retire(ctx)
}

// sharedRoll is one component's roll in one cluster. Its old Drains, and the teardowns that wait for it, may come side by side.
type sharedRoll struct {
	blocking.Mutex
	// over is true once it has been released, or has failed with err.
	over bool
	err  error
	// aborted is the stop of an abort that somebody has asked for, and that the new Drain has left to the old.
	aborted *report.Stop
}

type rollKey struct {
	owner   string
	cluster cloud.ClusterRef
}

// lockShared waits until nobody else works on the roll.
func (s *handover) lockShared() *sharedRoll {
	entry, _ := s.coordinator.shared.LoadOrStore(rollKey{s.owner, s.route.Cluster}, &sharedRoll{})
	shared := entry.(*sharedRoll)
	shared.Lock()
	return shared
}

// echo is an error that another Drain has already reported in full.
type echo struct{ error }

func (echo) Error() string   { return "this older group stays too" }
func (e echo) Unwrap() error { return e.error }
