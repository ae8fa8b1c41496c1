package roll

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Attachments tell the load balancers that the program attaches to the group itself from those that are attached from outside it.
type Attachments struct {
	// Declared are those that the group's inputs name, and Dropped those that this edit takes out of them.
	Declared []string `json:"declared,omitempty"`
	Dropped  []string `json:"dropped,omitempty"`
}

// carryAttachments gives the new group the load balancers of an old one, which would otherwise lose every target. It does so once.
func (s *arriving) carryAttachments(ctx context.Context, old cloud.Group) error {
	theirs, err := s.world.Capacity(ctx, old)
	switch {
	case errors.Is(err, cloud.ErrDenied), old.Cluster != s.own.Cluster:
		return nil
	case err != nil, len(theirs.Attachments) == 0:
		return err
	}
	ours, err := s.world.Capacity(ctx, s.own)
	if err != nil {
		return err
	}
	known := cmp.Or(s.arrival.Attachments, &Attachments{})
	ofTheProgram := slices.Concat(known.Declared, known.Dropped)
	foreign := slices.DeleteFunc(theirs.Attachments, func(a string) bool { return slices.Contains(ofTheProgram, a) })
	missing := slices.DeleteFunc(slices.Clone(foreign), func(a string) bool { return slices.Contains(ours.Attachments, a) })
	if old.Tags[lineage.SuccessorTag] == s.arrival.ARN { // what is missing now has been left out on purpose
		foreign, missing = slices.DeleteFunc(foreign, func(a string) bool { return slices.Contains(missing, a) }), nil
	}
	s.attachedFromOutside = s.attachedFromOutside || len(foreign) > 0
	if len(missing) == 0 {
		return nil
	}
	s.log.Info(report.Attaching(s.own.Name, old.Name, missing))
	return s.world.Attach(ctx, s.own, missing)
}

// registerAgain puts the instances that a drain took out back into their group's load balancers. Their nodes' marks say which, so it comes first.
func (s *handover) registerAgain(ctx context.Context, g cloud.Group, described snapshot.Group) error {
	if len(described.Balancers) == 0 {
		return nil
	}
	nodes, err := s.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if snapshot.GroupOf(n, described) == g.Name && snapshot.ExclusionOf(n) != nil && !described.Removed(n) {
			if err := s.world.Register(ctx, g, snapshot.InstanceOf(n)); err != nil {
				return err
			}
		}
	}
	return nil
}
