package roll

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Observe says how the groups of a roll stand. successor is nil if there is none.
func Observe(ctx context.Context, fleet Fleet, old lineage.Family, successor *cloud.GroupRef) (groups drain.Groups, err error) {
	if groups.Old, err = Describe(ctx, fleet, old); err == nil && successor != nil {
		groups.New, err = describeSuccessor(ctx, fleet, *successor, old)
	}
	return groups, err
}

// Describe gives groups as a drain takes them: oldest first, and with their instances.
func Describe(ctx context.Context, fleet Fleet, groups lineage.Family) ([]snapshot.Group, error) {
	described := make([]snapshot.Group, len(groups))
	for i, g := range groups.ByAge() {
		var err error
		if described[i], err = describe(ctx, fleet, g); err != nil {
			return nil, err
		}
	}
	return described, nil
}

func describe(ctx context.Context, fleet Fleet, g cloud.Group) (snapshot.Group, error) {
	described := snapshot.Group{Name: g.Name, Taints: g.TaintKeys, Kind: g.Kind, InService: len(g.InService)}
	capacity, err := fleet.Capacity(ctx, g)
	described.Desired, described.Instances, described.Ending = capacity.Desired, capacity.Instances, capacity.Ending
	if errors.Is(err, cloud.ErrDenied) {
		described.ByLabel, err = true, nil
		if !g.Failed() { // the instances of one that failed never joined
			described.Desired = g.Desired
		}
	}
	return described, err
}

func describeSuccessor(ctx context.Context, fleet Fleet, ref cloud.GroupRef, old lineage.Family) (*drain.Successor, error) {
	s := &drain.Successor{Group: snapshot.Group{Name: ref.Name, Kind: ref.Kind}}
	g, err := fleet.Group(ctx, ref)
	switch {
	case errors.Is(err, cloud.ErrNotFound) || g.Deleting():
		s.Trouble, s.Lost = "gone from "+ref.Kind.Service()+"; `pulumi up --refresh` makes another", true
		return s, nil
	case err != nil:
		return nil, err
	case lineage.WasTornDown(g) && !lineage.ShrinkOf(g).Back():
		s.Trouble, s.Lost = "being torn down", true
	case !g.Working():
		s.Trouble, s.Lost = g.Condition(), g.Failed()
	}
	s.Max, s.Reverts, s.LacksCapacity = g.Max, Reverts(g, old), g.LacksCapacity()
	s.Standby = g.Standby
	if g.Weighted {
		s.Max = g.Max * g.Nodes.Desired / max(g.Desired, 1) // in nodes of the sizes that it has
	}
	if s.Group, err = describe(ctx, fleet, g); err == nil {
		s.Balancers, err = fleet.Balancers(ctx, g)
	}
	if err == nil && s.Reverts {
		s.Balancers, err = withoutDeadBalancers(ctx, fleet, s.Balancers, old)
	}
	return s, err
}

// withoutDeadBalancers is for a revert. It leaves out the load balancers that pass no instance of any group: they are its reason.
func withoutDeadBalancers(ctx context.Context, fleet Fleet, balancers []cloud.Balancer, old lineage.Family) ([]cloud.Balancer, error) {
	if !slices.ContainsFunc(balancers, func(b cloud.Balancer) bool { return b.Healthy == 0 }) {
		return balancers, nil
	}
	alive := map[string]bool{}
	for _, g := range old {
		latest, err := fleet.Group(ctx, g.GroupRef)
		var theirs []cloud.Balancer
		if err == nil {
			theirs, err = fleet.Balancers(ctx, latest)
		}
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		for _, b := range theirs {
			alive[b.Name] = alive[b.Name] || b.Healthy > 0
		}
	}
	return slices.DeleteFunc(balancers, func(b cloud.Balancer) bool { return b.Healthy == 0 && !alive[b.Name] }), nil
}

// copies reports whether a successor goes back to the oldest group's nodes from an attempt at others.
func copies(successor cloud.Group, old lineage.Family) bool {
	like := func(g cloud.Group) bool {
		return reflect.DeepEqual(g.Blueprint, successor.Blueprint) && g.Tags[lineage.RotationTag] == successor.Tags[lineage.RotationTag]
	}
	return len(old) > 1 && like(old[0]) && slices.ContainsFunc(old, func(g cloud.Group) bool { return !like(g) })
}
