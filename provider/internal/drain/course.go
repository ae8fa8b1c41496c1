package drain

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Course is all that tells one kind of roll from another. The zero value empties the old groups whole, onto a
// successor that has all its nodes. As JSON it is part of the state format.
type Course struct {
	// Size is what the group that stays ends with, where the roll itself resizes that.
	Size int `json:"size,omitempty"`
	// Shrinks is true when the old group stays, and only its Surplus leaves. See Roll.ChooseSurplus.
	Shrinks bool     `json:"shrinks,omitempty"`
	Surplus []string `json:"surplus,omitempty"`
	// Limit is nil when the successor has had all its nodes from the start.
	Limit *Limit `json:"limit,omitempty"`
	// Teardown is set when the component goes with its groups.
	Teardown *Teardown `json:"teardown,omitempty"`
	// Back is true when the pods return to the group that the roll began with. Only direction.go decides by it.
	Back bool `json:"back,omitempty"`
}

// Limit bounds the instances of a roll, which therefore goes in waves.
type Limit struct {
	// Extra is drain.maxExtraNodes, and Peak the most instances that the groups may have between them.
	Extra int `json:"extra"`
	Peak  int `json:"peak"`
	// Old counts the old nodes at the start, and Before those of the group that the roll began with.
	Old    int `json:"old"`
	Before int `json:"before"`
	// Min and Max are the bounds that the successor gets at the end.
	Min int `json:"min"`
	Max int `json:"max"`
}

// Teardown says which of the cluster's other groups stay. Pulumi does not tell a destroy from a removal.
type Teardown struct {
	// Kept names those that the program declares, and AlsoLeaving those that go in the same run.
	Kept        []string `json:"kept,omitempty"`
	AlsoLeaving []string `json:"alsoLeaving,omitempty"`
	// AlsoLeavingInstances are the instances of those, since a self-managed node does not name its group.
	AlsoLeavingInstances []string `json:"-"`
}

func (t *Teardown) takes(n *snapshot.Node) bool {
	return t != nil && (slices.Contains(t.AlsoLeaving, n.Group) || slices.Contains(t.AlsoLeavingInstances, n.Instance))
}

// CourseOnto returns the course onto a successor. waves is nil unless that was born small.
func CourseOnto(waves *lineage.Waves) Course {
	if waves == nil {
		return Course{}
	}
	limit := &Limit{Extra: waves.Extra, Peak: waves.Peak(), Old: waves.Old, Before: waves.Before, Min: waves.Min, Max: waves.Max}
	return Course{Size: waves.Size, Limit: limit}
}

// InWaves reports whether old instances end, and new ones are launched, as the drain goes.
func (c Course) InWaves() bool { return c.Limit != nil }

// HasNoSpare reports whether an old instance ends before its replacement is launched, so that pods may have to wait for that.
func (c Course) HasNoSpare() bool { return c.InWaves() && c.Limit.Extra == 0 }

// ClosesGroups reports whether the old groups are to take no pod again, even on a node that joins late.
// A teardown does without, since its group is deleted next and may yet be put back.
func (c Course) ClosesGroups() bool { return !c.endsInstances() && c.Teardown == nil }

// Peak is the most instances that the groups have between them, given the old nodes and the new group's size.
func (c Course) Peak(old, size int) int {
	if !c.InWaves() {
		return old + size
	}
	return max(c.Limit.Peak, old+c.Limit.Extra)
}

// Waves is how many sets of old nodes leave one after another.
func (c Course) Waves(pace int) int {
	if !c.InWaves() {
		return 1
	}
	if !c.HasNoSpare() {
		pace = c.Limit.Extra
	}
	return (c.Limit.Old + pace - 1) / pace
}

// leaves reports whether an instance of an old group does.
func (c Course) leaves(instance string) bool {
	return !c.Shrinks || slices.Contains(c.Surplus, instance)
}

// endsInstances is false where Pulumi ends them all, by deleting their group.
func (c Course) endsInstances() bool { return c.InWaves() || c.Shrinks }

// countEnded goes by how far the old groups have shrunk in waves. An instance that AWS never launched is none.
func (c Course) countEnded(old []snapshot.Group) int {
	if !c.InWaves() {
		return 0
	}
	count := c.Limit.Old
	for _, g := range old {
		count -= g.Desired
	}
	return max(0, count)
}

// Stage is one step of the sequence that every roll goes through. Its value is the phase on the roll's Lease.
type Stage string

// The stages, in their order.
const (
	// Close waits until the pods have somewhere to go, and cordons the old nodes. It moves nothing.
	Close Stage = "cordoning"
	// Drain moves every pod, or stops.
	Drain Stage = "draining"
	// Soak keeps the old nodes for Roll.Soak, and watches what has moved.
	Soak Stage = "soaking"
	// End terminates the drained instances.
	End Stage = "terminating"
)

// Moves reports whether pods may move in a stage. One that comes to an old node late is moved in any but the first.
func (s Stage) Moves() bool { return s != Close }
