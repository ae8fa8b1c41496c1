// Package lineage knows the generations of one component, and the record of a roll that their tags hold.
//
// The record is a few tags, because Pulumi shows a provider nothing of a resource that awaits deletion.
package lineage

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Family is the generations of one component that exist in AWS.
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

// AnyIn has Trace look in a cluster where state knows no group.
func AnyIn(cluster cloud.ClusterRef) Member {
	return Member{GroupRef: cloud.GroupRef{Cluster: cluster}}
}

// Is compares ARNs where it can: an adopted group's name may since have been reused.
func (m Member) Is(g cloud.Group) bool {
	return m.GroupRef == g.GroupRef && (m.ARN == "" || m.ARN == g.ARN)
}

// Find looks a group up.
func (f Family) Find(m Member) (cloud.Group, bool) {
	if i := slices.IndexFunc(f, m.Is); i >= 0 {
		return f[i], true
	}
	return cloud.Group{}, false
}

// Besides returns the groups other than one that still have a part in a roll.
func (f Family) Besides(current cloud.GroupRef) Family {
	return f.Filter(func(g cloud.Group) bool { return g.GroupRef != current && StageOf(g) != Abandoned && !IsRelieved(g) })
}

// Standing returns the groups that still have a part in a roll.
func (f Family) Standing() Family { return f.Besides(cloud.GroupRef{}) }

// Original returns the oldest group that stands and has not failed: the one that a roll under way began with.
func (f Family) Original() (cloud.Group, bool) {
	working := f.Standing().Filter(func(g cloud.Group) bool { return !g.Failed() })
	if len(working) == 0 {
		return cloud.Group{}, false
	}
	return working.ByAge()[0], true
}

// AllFollow reports whether there are groups, and all are newer than one. If that one takes over, it is because it was kept.
func (f Family) AllFollow(g cloud.Group) bool {
	return len(f) > 0 && g.CreatedAt.Before(f.ByAge()[0].CreatedAt)
}

// FailedAttempts returns the groups that eksroll asked for and EKS could not create.
func (f Family) FailedAttempts() Family {
	return f.Standing().Filter(func(g cloud.Group) bool { return g.CreateFailed() && g.Tags[OwnerTag] != "" })
}

// Unrecorded returns the groups that were asked for after the one that state names, by a run that was killed.
func (f Family) Unrecorded(recorded cloud.Group) Family {
	return f.Filter(func(g cloud.Group) bool {
		askedForLater := g.Tags[OwnerTag] != "" && g.CreatedAt.After(recorded.CreatedAt)
		knownToADrain := StageOf(g) != "" || recorded.Tags[SuccessorTag] == g.ARN
		return askedForLater && !knownToADrain && !g.Failed()
	})
}

// FirstAttempts returns the groups that follow no other, and that no Drain is known to have had in its care.
func (f Family) FirstAttempts() Family {
	return f.Filter(func(g cloud.Group) bool {
		neverLeft := !WasTornDown(g) && (StageOf(g) == "" || StageOf(g) == Abandoned)
		return g.Tags[ReplacesTag] == "" && g.Tags[RecordedTag] == "" && neverLeft
	})
}

// Abandoned returns the groups that only the user can delete.
func (f Family) Abandoned() Family {
	return f.Filter(func(g cloud.Group) bool { return StageOf(g) == Abandoned })
}

// In returns the groups in a cluster.
func (f Family) In(cluster cloud.ClusterRef) Family {
	return f.Filter(func(g cloud.Group) bool { return g.Cluster == cluster })
}

// Filter returns the groups that a function keeps.
func (f Family) Filter(keep func(cloud.Group) bool) Family {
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

// ByAge puts the oldest first.
func (f Family) ByAge() Family {
	return slices.SortedStableFunc(slices.Values(f), func(a, b cloud.Group) int { return a.CreatedAt.Compare(b.CreatedAt) })
}
