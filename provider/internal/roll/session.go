package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Coordinator runs the rolls of one Pulumi run.
type Coordinator struct {
	// Plugin identifies this instance of the plugin.
	Plugin string
	// Open reaches the world as an identity.
	Open func(context.Context, cloud.Identity) (Site, error)

	// shared holds a func() (outcome, error) for each sharedWork.
	shared sync.Map
	// gates holds a func() ([]gate.Gate, error) for each owner.
	gates sync.Map
}

type sharedWork struct {
	owner   string
	cluster cloud.ClusterRef
	phase   Phase
	// idle keeps apart a Drain that finds no old group. Another may find one later, and must release what it marks.
	idle bool
}

// Arrive returns once every predecessor is either drained or sure to be before its
// deletion. It updates a.Record even when it fails.
func (r *Coordinator) Arrive(ctx context.Context, a *Arrival, log report.Log) error {
	return (&Session{coordinator: r, log: log, arrival: a, settings: a.Settings, waves: a.Waves}).run(ctx, Announce)
}

// Retire drains a group for its successor, or gently if it has none. When it succeeds, Pulumi deletes the group.
func (r *Coordinator) Retire(ctx context.Context, retirement *Retirement, log report.Log) error {
	return (&Session{coordinator: r, log: log, retirement: retirement}).run(ctx, Survey)
}

// Session is one pass through the phases.
type Session struct {
	coordinator *Coordinator
	log         report.Log
	// One of these two is set.
	arrival    *Arrival
	retirement *Retirement

	// The first phase sets these.
	site  Site
	route Route
	// own is the group that the Drain belongs to. It is zero if that is gone.
	own cloud.Group
	// old are the groups to relieve.
	old lineage.Family
	// successor is nil when no group takes pods from the old ones' cluster.
	successor *cloud.GroupRef

	cluster Cluster

	// settings and waves are today's, if this process has seen the program.
	settings Settings
	waves    *lineage.Waves
	// goal is the one that the drain had, which the soak holds.
	goal drain.Goal
	// harm is the stop that a rollback answers, if any.
	harm *report.Stop
}

func (s *Session) run(ctx context.Context, phase Phase) error {
	table := phases()
	for phase != Done {
		current := table[slices.IndexFunc(table, func(r row) bool { return r.phase == phase })]
		result, err := s.do(ctx, current)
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

func (s *Session) do(ctx context.Context, r row) (outcome, error) {
	work := func() (outcome, error) { return r.work(s, ctx) }
	if !r.shared || s.retirement == nil {
		return work()
	}
	once, begun := s.coordinator.shared.LoadOrStore(sharedWork{s.retirement.Owner, s.route.Cluster, r.phase, len(s.old) == 0}, sync.OnceValues(work))
	result, err := once.(func() (outcome, error))()
	if err != nil && begun {
		err = echo{err}
	}
	return result, err
}

// echo is an error that another Drain has already reported in full.
type echo struct{ error }

func (echo) Error() string   { return "this older group stays too" }
func (e echo) Unwrap() error { return e.error }

func (s *Session) owner() string {
	if s.arrival != nil {
		return s.arrival.Owner
	}
	return s.retirement.Owner
}

// here returns the old groups that share the route's cluster.
func (s *Session) here() lineage.Family { return s.old.In(s.route.Cluster) }
