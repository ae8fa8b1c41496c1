// Package provider is the Pulumi-facing half of eksroll.
//
// A RollingNodeGroup or RollingAutoScalingGroup has two children: the plain group, and a Drain that
// depends on it and is replaced with it. Pulumi creates the new group, then the
// new Drain, updates the rest of the program, deletes the old Drain, and only
// then the old group. So the old Drain's Delete is where pods move, and an error
// from it keeps the old group standing.
//
// What a run is, package replace decides. construct.go reads what that needs, through
// state.go and package survey, and has component.go register the result.
//
// The two types share all of this; kind.go holds their names.
//
// Construct speaks to the engine's resource monitor directly. It must pass on
// every input leaf by leaf, known or not, and must learn whether each child
// failed or was left out; the Go SDK hides both.
//
// docs/how-it-works.md gives the reasons behind the rest.
package provider
