package snapshot

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// isAutoscaler goes by the program's name. Nothing else of it is the same in every installation, or readable without more rights.
func isAutoscaler(c corev1.Container) bool {
	const name = "cluster-autoscaler"
	return strings.HasPrefix(path.Base(c.Image), name) || len(c.Command) > 0 && path.Base(c.Command[0]) == name
}

// HasAutoscaler reports whether the cluster autoscaler is seen to run.
func (c *Cluster) HasAutoscaler() bool {
	for _, p := range c.autoscalers {
		if p.Serving() {
			return true
		}
	}
	return false
}
