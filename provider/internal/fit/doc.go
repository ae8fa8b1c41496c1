// Package fit says whether the scheduler will find a node for a pod's replacement, and if not, why not.
//
// It follows the scheduler's filters, and TestTheFitCheckOnRandomClusters holds it against the real one.
// A Room belongs to one decision. It changes nothing in the snapshot: what the decision has given
// away, and the nodes that it counts on an autoscaler for, are laid over it.
package fit
