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

// CarryAttachments gives a new group the load balancers of an old one, which would otherwise lose every target. It does so once.
// It reports whether any is attached from outside the program. known may be nil.
func CarryAttachments(ctx context.Context, aws AWS, old, successor cloud.Group, known *Attachments, tell func(string)) (fromOutside bool, err error) {
	theirs, err := aws.Capacity(ctx, old)
	switch {
	case errors.Is(err, cloud.ErrDenied), old.Cluster != successor.Cluster:
		return false, nil
	case err != nil, len(theirs.Attachments) == 0:
		return false, err
	}
	ours, err := aws.Capacity(ctx, successor)
	if err != nil {
		return false, err
	}
	known = cmp.Or(known, &Attachments{})
	ofTheProgram := slices.Concat(known.Declared, known.Dropped)
	foreign := slices.DeleteFunc(theirs.Attachments, func(a string) bool { return slices.Contains(ofTheProgram, a) })
	missing := slices.DeleteFunc(slices.Clone(foreign), func(a string) bool { return slices.Contains(ours.Attachments, a) })
	if len(missing) == 0 || old.Tags[lineage.SuccessorTag] == successor.ARN { // what is missing then has been left out on purpose
		return len(foreign) > len(missing), nil
	}
	tell(report.Attaching(successor.Name, old.Name, missing))
	return true, aws.Attach(ctx, successor, missing)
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
