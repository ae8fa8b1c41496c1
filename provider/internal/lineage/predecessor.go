package lineage

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Predecessor is a group that a newer one must relieve.
type Predecessor struct {
	ARN string `json:"arn"`
	// DrainPending is true when its own Drain is sure to run before its deletion.
	DrainPending bool `json:"guarded,omitempty"`
	// Stray is true when Pulumi never recorded it, and so will never delete it.
	Stray bool `json:"stray,omitempty"`
}

// Predecessors classifies the groups other than current. group and drain are
// what the node group and the Drain in state named when the run began.
func (f Family) Predecessors(current cloud.GroupRef, group, drain Member) (predecessors []Predecessor) {
	for _, g := range f.Besides(current) {
		stage := StageOf(g)
		predecessors = append(predecessors, Predecessor{
			ARN:          g.ARN,
			DrainPending: stage == DrainPending || stage == "" && drain.Is(g),
			Stray:        !f.ShowsRecorded(g) && !group.Is(g) && !drain.Is(g),
		})
	}
	return predecessors
}

// ShowsRecorded reports whether the family's tags prove that Pulumi has had a group in state.
func (f Family) ShowsRecorded(g cloud.Group) bool {
	replaced := slices.ContainsFunc(f, func(later cloud.Group) bool { return later.Tags[ReplacesTag] == g.ARN })
	return replaced || f.announces(g) || StageOf(g) == DrainPending || g.Tags[RecordedTag] != ""
}

// IsLeftOver reports whether keep-old has given a group up, and the way back from it is over.
func (f Family) IsLeftOver(g cloud.Group) bool { return WasGivenUp(g) && !f.announces(g) }

// announces reports whether a group's own Drain has named it as the successor of another.
func (f Family) announces(g cloud.Group) bool {
	return slices.ContainsFunc(f, func(earlier cloud.Group) bool { return earlier.Tags[SuccessorTag] == g.ARN })
}

// Stage is the one to record of it.
func (p Predecessor) Stage() Stage {
	if p.DrainPending {
		return DrainPending
	}
	return NoDrainPending
}
