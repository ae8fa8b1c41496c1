// Package roll carries a component from one generation of its group to the next.
//
// Every roll is the one sequence in sequence.go: close, drain, soak, end. A replacement, a shrink and a teardown differ only
// in their drain.Course. Pulumi enters by the new Drain's Create or Update ([Coordinator.Arrive]), and by the old Drain's
// Delete ([Coordinator.Retire]). Every step may be repeated, so a roll resumes by being entered again.
// It reaches AWS and the cluster only through a [World].
package roll
