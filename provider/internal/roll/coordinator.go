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
	// Open reaches the world as an identity.
	Open func(context.Context, cloud.Identity) (Site, error)
	// DestroyGrace is how long a teardown gives the other groups of a destroy to cordon their nodes.
	DestroyGrace time.Duration

	// shared holds a func() (outcome, error) for each sharedWork.
	shared sync.Map
	// gates holds a func() ([]*gate.Gate, error) for each owner.
	gates sync.Map
	// coming holds a *drain.NodeTemplate for each owner whose roll has no spare node.
	coming sync.Map
}

// Expect tells the Drains of an owner what its new nodes will be like.
func (c *Coordinator) Expect(owner string, nodes *drain.NodeTemplate) { c.coming.Store(owner, nodes) }

type sharedWork struct {
	owner   string
	cluster cloud.ClusterRef
	phase   Phase
}

// Arrive returns once every predecessor is either drained or sure to be before its
// deletion. It updates a.Record even when it fails.
func (c *Coordinator) Arrive(ctx context.Context, a *Arrival, log report.Log) error {
	s := &arriving{handover: handover{coordinator: c, log: log, owner: a.Owner, settings: a.Settings, strategy: drain.StrategyFor(a.Waves)}, arrival: a, soakGoal: drain.Soak}
	return s.walk(ctx, s.phases())
}

// Finish takes a roll that has arrived in this run to its end, and ends the old instances, so that the next group can begin.
// After an error, mayRetry is true if the run can go on: the old groups' own Drains then keep them from being deleted.
func (c *Coordinator) Finish(ctx context.Context, a *Arrival, log report.Log) (mayRetry bool, err error) {
	a.Before, a.awaited, a.Resize = a.Generation, true, nil
	a.Settings.Retry = false // the arrival has seen to that
	err = c.Arrive(ctx, a, log)
	return a.mayRetry, err
}

// Retire drains a group for its successor, or gently if it has none. When it succeeds, Pulumi deletes the group.
func (c *Coordinator) Retire(ctx context.Context, retirement *Retirement, log report.Log) error {
	s := &retiring{handover{coordinator: c, log: log, owner: retirement.Owner, strategy: drain.WholeGroup{}}, retirement}
	return s.walk(ctx, s.phases())
}

// shared has the old Drains of one family, which Pulumi deletes side by side, do a phase's work once between them.
func (s *retiring) shared(r row) row {
	work := r.work
	r.work = func(ctx context.Context) (outcome, error) {
		once, begun := s.coordinator.shared.LoadOrStore(sharedWork{s.owner, s.route.Cluster, r.phase}, blocking.OnceValues(func() (outcome, error) { return work(ctx) }))
		result, err := once.(func() (outcome, error))()
		if err != nil && begun {
			err = echo{err}
		}
		return result, err
	}
	return r
}

// echo is an error that another Drain has already reported in full.
type echo struct{ error }

func (echo) Error() string   { return "this older group stays too" }
func (e echo) Unwrap() error { return e.error }
