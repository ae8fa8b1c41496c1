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
		replaced := slices.ContainsFunc(f, func(later cloud.Group) bool { return later.Tags[ReplacesTag] == g.ARN })
		announced := slices.ContainsFunc(f, func(earlier cloud.Group) bool { return earlier.Tags[SuccessorTag] == g.ARN }) // by its own Drain
		predecessors = append(predecessors, Predecessor{
			ARN:          g.ARN,
			DrainPending: stage == DrainPending || stage == "" && drain.Is(g),
			Stray:        !replaced && !announced && !group.Is(g) && !drain.Is(g) && stage != DrainPending && g.Tags[RecordedTag] == "",
		})
	}
	return predecessors
}

// Stage is the one to record of it.
func (p Predecessor) Stage() Stage {
	if p.DrainPending {
		return DrainPending
	}
	return NoDrainPending
}
