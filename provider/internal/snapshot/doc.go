// Package snapshot is the cluster as watched, cut down to what a drain needs and indexed for it.
package snapshot
