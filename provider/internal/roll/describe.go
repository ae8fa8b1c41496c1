package roll

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Observe says how the groups of a roll stand. successor is nil if there is none.
func Observe(ctx context.Context, fleet AWS, old lineage.Family, successor *cloud.GroupRef) (groups drain.Groups, err error) {
	if groups.Old, err = Describe(ctx, fleet, old); err == nil && successor != nil {
		groups.New, err = describeSuccessor(ctx, fleet, *successor, old)
	}
	if s := groups.New; s != nil && s.Reverts { // a load balancer that passes no instance of any group is the revert's reason
		passesNone := func(b cloud.Balancer) bool { return !slices.Contains(slices.Collect(maps.Values(b.Targets)), true) }
		s.Balancers = slices.DeleteFunc(s.Balancers, passesNone)
	}
	return groups, err
}

// Describe gives groups as a drain takes them: oldest first, and with their instances.
func Describe(ctx context.Context, fleet AWS, groups lineage.Family) ([]snapshot.Group, error) {
	described := make([]snapshot.Group, len(groups))
	for i, g := range groups.ByAge() {
		var err error
		if described[i], err = describe(ctx, fleet, g); err != nil {
			return nil, err
		}
	}
	return described, nil
}

func describe(ctx context.Context, fleet AWS, g cloud.Group) (snapshot.Group, error) {
	described := snapshot.Group{Name: g.Name, Taints: g.TaintKeys, Kind: g.Kind}
	capacity, err := fleet.Capacity(ctx, g)
	described.Desired, described.Zones = capacity.Desired, capacity.Zones
	described.Instances, described.Ending = capacity.Instances, capacity.Ending
	if errors.Is(err, cloud.ErrDenied) {
		described.ByLabel, err = true, nil
		if !g.Failed() { // the instances of one that failed never joined
			described.Desired = g.Desired
		}
	}
	if g.Kind.Traits().JoinsUnwatched {
		described.InService = len(capacity.Serving)
	}
	if err == nil {
		described.Balancers, err = fleet.Balancers(ctx, g, capacity)
	}
	return described, err
}

func describeSuccessor(ctx context.Context, fleet AWS, ref cloud.GroupRef, old lineage.Family) (*drain.Successor, error) {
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
	s.Standby, s.Kept = g.Standby, old.AllFollow(g)
	if g.Weighted {
		s.Max = g.Max * g.Nodes.Desired / max(g.Desired, 1) // in nodes of the sizes that it has
	}
	s.Group, err = describe(ctx, fleet, g)
	return s, err
}

// copies reports whether a successor goes back to the oldest group's nodes from an attempt at others.
func copies(successor cloud.Group, old lineage.Family) bool {
	like := func(g cloud.Group) bool {
		return reflect.DeepEqual(g.Blueprint, successor.Blueprint) && g.Tags[lineage.RotationTag] == successor.Tags[lineage.RotationTag]
	}
	return len(old) > 1 && like(old[0]) && slices.ContainsFunc(old, func(g cloud.Group) bool { return !like(g) })
}
