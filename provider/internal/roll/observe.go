package roll

import (
	"context"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// outside is the groups, the gates and the hooks of one drain.
type outside struct {
	fleet     AWS
	old       lineage.Family
	successor *cloud.GroupRef
	gates     []*gate.Gate
	hooks     *hooks
}

func (o *outside) Observe(ctx context.Context) (drain.Groups, error) {
	return Observe(ctx, o.fleet, o.old, o.successor)
}

func (o *outside) AskGates(ctx context.Context) []gate.Answer { return gate.AskAll(ctx, o.gates) }

func (o *outside) CallHook(ctx context.Context, call drain.Call) gate.Reply {
	return o.hooks.call(ctx, call)
}

func (o *outside) Remove(ctx context.Context, group string, instances []string) error {
	return o.fleet.Remove(ctx, o.named(group), instances)
}

func (o *outside) Deregister(ctx context.Context, group, instance string) error {
	return o.fleet.Deregister(ctx, o.named(group), instance)
}

func (o *outside) named(group string) cloud.Group { return o.old[slices.Index(o.old.Names(), group)] }

func (o *outside) Grow(ctx context.Context, size int) error {
	g, err := o.fleet.Group(ctx, *o.successor)
	if err != nil {
		return err
	}
	return o.fleet.Grow(ctx, g, size)
}

// gates returns those that count, which is settled once in a run for all the Drains of a component.
func (s *handover) gates(ctx context.Context) ([]*gate.Gate, error) {
	if len(s.settings.Gates) == 0 {
		return nil, nil
	}
	once, _ := s.coordinator.gates.LoadOrStore(s.owner, blocking.OnceValues(func() ([]*gate.Gate, error) { return s.gatesThatCount(ctx) }))
	return once.(func() ([]*gate.Gate, error))()
}

// gatesThatCount leaves out, for a revert, those that do not pass as it begins: they are its reason.
func (s *handover) gatesThatCount(ctx context.Context) ([]*gate.Gate, error) {
	reach, err := s.world.Reach(ctx, s.route)
	gates := gate.New(s.settings.Gates, reach)
	if err != nil || s.successor == nil {
		return gates, err
	}
	successor, err := s.world.Group(ctx, *s.successor)
	if err != nil || !Reverts(successor, s.here()) {
		return gates, ignoreNotFound(err)
	}
	var counting []*gate.Gate
	for i, answer := range gate.AskAll(ctx, gates) {
		if answer.Verdict == gate.Pass {
			counting = append(counting, gates[i])
		} else {
			s.log.Warning(report.GateIgnored(answer))
		}
	}
	return counting, ctx.Err()
}

// Reverts reports whether a group was made to take an edit back, or is the one that keep-old has kept.
func Reverts(successor cloud.Group, old lineage.Family) bool {
	return old.AllFollow(successor) || lineage.BirthOf(successor).Revert || copies(successor, old.ByAge())
}
