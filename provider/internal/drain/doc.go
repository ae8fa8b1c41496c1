// Package drain decides how to move pods off old nodes without taking a workload below its floor.
//
// It is pure. [Decide] is a function from a snapshot of the cluster to a [Plan]: which nodes
// to mark, which pods to move, and what is in the way. [Preview] asks the same rules about
// nodes that do not exist yet. The rules are listed in rules.go.
//
// Whether a node may go at all is decided in admit.go, by one list of conditions, and whether a stage
// is over in ending.go. A [Course] says which nodes leave and how the groups are resized, and a [Stage]
// how far to go. What differs in a rollback is in direction.go, and nowhere else.
//
// What a later run must know is written on the nodes, before the first eviction
// that depends on it. [Memory] holds only what may be lost: requests that the
// watches have not reflected yet, and when to try again.
package drain
