// Package roll carries a node group from one generation to the next: it keeps
// the record of a roll in EKS, and runs the drain at the right moments.
//
// The record is a few tags, because Pulumi shows a provider nothing of a
// resource that awaits deletion.
package roll

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// TagPrefix starts every tag of ours.
const TagPrefix = "eksroll.io/"

// A group has these tags from birth.
const (
	// OwnerTag is a random id that all generations of one component share.
	OwnerTag = TagPrefix + "owner"
	// ReplacesTag is the ARN of the generation before, which has no OwnerTag if it was adopted.
	ReplacesTag = TagPrefix + "replaces"
	// RotationTag is a hash of the `rotation` input.
	RotationTag = TagPrefix + "rotation"
	// DeclaredTag names, with spaces between, the optional inputs that the program set.
	// On a retry it also has a word retry=<hash>, for the attempt that failed.
	DeclaredTag = TagPrefix + "declared"
)

// A group gets these when it is on its way out.
const (
	successorTag = TagPrefix + "successor"
	// pluginTag tells which instance of the plugin wrote successorTag.
	pluginTag = TagPrefix + "plugin"
	// drainerTag tells which instance Pulumi will ask to delete the group's own Drain.
	drainerTag = TagPrefix + "drainer"
	stageTag   = TagPrefix + "stage"
	// teardownTag is set before a teardown cordons a group, which may yet stay.
	teardownTag = TagPrefix + "teardown"
)

// MaxUserTags is what the tags above leave of the 50 that EKS allows a group.
const MaxUserTags = 50 - 9

// The values of stageTag.
const (
	// guarded: the group's Drain will be deleted, and so will run, before the group is.
	guarded = "guarded"
	// unguarded: Pulumi may delete the group without running anything of ours.
	unguarded = "unguarded"
	// abandoned: the group is drained, and Pulumi will never delete it.
	abandoned = "abandoned"
)

// Family is the generations of one component that exist in EKS.
type Family []cloud.Group

// Member names a group that state knows about. ARN is empty if its creation failed.
type Member struct {
	cloud.GroupRef
	ARN string
}

// MemberOf reads a group's ARN.
func MemberOf(arn string) (Member, bool) {
	ref, _, ok := cloud.ParseGroupARN(arn)
	return Member{ref, arn}, ok
}

// AnyIn has Survey look in a cluster where state knows no group.
func AnyIn(cluster cloud.ClusterRef) Member {
	return Member{GroupRef: cloud.GroupRef{Cluster: cluster}}
}

// is compares ARNs where it can: an adopted group's name may since have been reused.
func (m Member) is(g cloud.Group) bool {
	return m.GroupRef == g.GroupRef && (m.ARN == "" || m.ARN == g.ARN)
}

// strangers remembers which groups belong to whom, so that a program with many
// components describes each of a cluster's groups once, not once for each.
var strangers sync.Map // cloud.GroupRef to owner

// Survey finds a family: the known groups, those in their clusters that carry
// the owner's tag, and those that any of them replaces.
func Survey(ctx context.Context, account *cloud.Account, owner string, known ...Member) (Family, error) {
	wanted := slices.Clone(known)
	var clusters []cloud.ClusterRef
	var groups []cloud.Group
	var family Family
	for i := 0; i < len(wanted); i++ {
		member := wanted[i]
		if !slices.Contains(clusters, member.Cluster) {
			clusters = append(clusters, member.Cluster)
			found, err := describeCandidates(ctx, account, member.Cluster, owner)
			if err != nil {
				return nil, err
			}
			groups = append(groups, found...)
			for _, g := range found {
				if owner != "" && g.Tags[OwnerTag] == owner {
					wanted = append(wanted, Member{g.GroupRef, g.ARN})
				}
			}
		}
		if member.Name == "" {
			continue
		}
		g, ok := Family(groups).Find(member)
		if !ok {
			var err error
			if g, err = account.Group(ctx, member.GroupRef); errors.Is(err, cloud.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		_, seen := family.Find(member)
		takenOver := i >= len(known) && g.Tags[OwnerTag] != "" && g.Tags[OwnerTag] != owner
		if seen || takenOver || !member.is(g) || g.Deleting() {
			continue
		}
		family = append(family, g)
		if before, ok := MemberOf(g.Tags[ReplacesTag]); ok && g.Tags[OwnerTag] == owner {
			wanted = append(wanted, before)
		}
	}
	return family, nil
}

func describeCandidates(ctx context.Context, account *cloud.Account, cluster cloud.ClusterRef, owner string) ([]cloud.Group, error) {
	names, err := account.GroupNames(ctx, cluster)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return describeGroups(ctx, account, cluster, slices.DeleteFunc(names, func(name string) bool {
		other, ok := strangers.Load(cloud.GroupRef{Cluster: cluster, Name: name})
		return ok && other != owner
	}))
}

// describeGroups leaves a zero Group for one that is gone, or that IAM hides.
func describeGroups(ctx context.Context, account *cloud.Account, cluster cloud.ClusterRef, names []string) (Family, error) {
	groups := make(Family, len(names))
	describes, ctx := errgroup.WithContext(ctx)
	describes.SetLimit(4)
	for i, name := range names {
		ref := cloud.GroupRef{Cluster: cluster, Name: name}
		describes.Go(func() (err error) {
			if groups[i], err = account.Group(ctx, ref); err == nil {
				strangers.Store(ref, groups[i].Tags[OwnerTag])
			}
			if errors.Is(err, cloud.ErrDenied) {
				return nil // not ours, or the IAM policy would cover it
			}
			return ignoreNotFound(err)
		})
	}
	return groups, describes.Wait()
}

// Find looks a group up.
func (f Family) Find(m Member) (cloud.Group, bool) {
	if i := slices.IndexFunc(f, m.is); i >= 0 {
		return f[i], true
	}
	return cloud.Group{}, false
}

// Besides returns the groups other than one that still have a part in a roll.
func (f Family) Besides(current cloud.GroupRef) Family {
	return f.filter(func(g cloud.Group) bool { return g.GroupRef != current && g.Tags[stageTag] != abandoned })
}

// Standing returns the groups that still have a part in a roll.
func (f Family) Standing() Family { return f.Besides(cloud.GroupRef{}) }

// Original returns the oldest group that stands and has not failed: the one that a roll under way began with.
func (f Family) Original() (cloud.Group, bool) {
	working := f.Standing().filter(func(g cloud.Group) bool { return !g.Failed() })
	if len(working) == 0 {
		return cloud.Group{}, false
	}
	return slices.MinFunc(working, func(a, b cloud.Group) int { return a.CreatedAt.Compare(b.CreatedAt) }), true
}

// FailedAttempts returns the groups that eksroll asked for and EKS could not create.
func (f Family) FailedAttempts() Family {
	return f.Standing().filter(func(g cloud.Group) bool { return g.CreateFailed() && g.Tags[OwnerTag] != "" })
}

// FirstAttempts returns the groups that follow no other, and that no Drain is known to have had in its care.
func (f Family) FirstAttempts() Family {
	return f.filter(func(g cloud.Group) bool {
		return g.Tags[ReplacesTag] == "" && !WasTornDown(g) && (g.Tags[stageTag] == "" || g.Tags[stageTag] == abandoned)
	})
}

// Abandoned returns the groups that only the user can delete.
func (f Family) Abandoned() Family {
	return f.filter(func(g cloud.Group) bool { return g.Tags[stageTag] == abandoned })
}

// In returns the groups in a cluster.
func (f Family) In(cluster cloud.ClusterRef) Family {
	return f.filter(func(g cloud.Group) bool { return g.Cluster == cluster })
}

func (f Family) filter(keep func(cloud.Group) bool) Family {
	return slices.DeleteFunc(slices.Clone(f), func(g cloud.Group) bool { return !keep(g) })
}

// Names lists the groups' names.
func (f Family) Names() []string {
	names := make([]string, len(f))
	for i, g := range f {
		names[i] = g.Name
	}
	return names
}

// Predecessor is a group that a newer one must relieve.
type Predecessor struct {
	ARN string `json:"arn"`
	// Guarded is true when its own Drain is sure to run before its deletion.
	Guarded bool `json:"guarded,omitempty"`
	// Stray is true when Pulumi never recorded it, and so will never delete it.
	Stray bool `json:"stray,omitempty"`
}

// Predecessors classifies the groups other than current. group and drain are
// what the node group and the Drain in state named when the run began.
func (f Family) Predecessors(current cloud.GroupRef, group, drain Member) (predecessors []Predecessor) {
	for _, g := range f.Besides(current) {
		stage := g.Tags[stageTag]
		replaced := slices.ContainsFunc(f, func(later cloud.Group) bool { return later.Tags[ReplacesTag] == g.ARN })
		predecessors = append(predecessors, Predecessor{
			ARN:     g.ARN,
			Guarded: stage == guarded || stage == "" && drain.is(g),
			Stray:   !replaced && !group.is(g) && !drain.is(g) && stage != guarded,
		})
	}
	return predecessors
}

// Unguard records that a group can no longer count on its Drain. Call it before
// asking Pulumi to replace that Drain: if --target leaves the Drain out, Pulumi
// moves it ahead of the group in state, and later deletes both at once. The new
// Drain's Create, by running at all, shows that this did not happen, and restores the guard.
func Unguard(ctx context.Context, account *cloud.Account, owner string, g cloud.Group) error {
	strangers.Delete(g.GroupRef)
	return ignoreNotFound(account.Tag(ctx, g, map[string]string{OwnerTag: owner, stageTag: unguarded}))
}

// own gives a group the owner's tag, by which Survey finds it.
func own(ctx context.Context, account *cloud.Account, owner string, g cloud.Group) error {
	strangers.Delete(g.GroupRef)
	return ignoreNotFound(account.Tag(ctx, g, map[string]string{OwnerTag: owner}))
}

// WasTornDown reports whether a teardown may have left the group cordoned.
func WasTornDown(g cloud.Group) bool { return g.Tags[teardownTag] != "" }

func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
