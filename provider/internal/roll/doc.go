// Package roll carries a component from one generation of its group to the next.
//
// A roll is the two tables in phases.go. Pulumi enters it twice: by the new Drain's Create
// ([Coordinator.Arrive]), and by the old Drain's Delete ([Coordinator.Retire]). Every phase may be
// repeated, so a roll resumes by being entered again. It reaches the world only through a [Site].
package roll
