// Package fit says whether a pod can run on a node, and why not.
package fit
