package fit

import (
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// portInUse returns the first of the pod's host ports that another pod has, or will have, on a node.
func (s *search) portInUse(n *snapshot.Node) *snapshot.HostPort {
	for i, port := range s.pod.Placement.Ports {
		opens := func(p *snapshot.Pod) bool { return slices.ContainsFunc(p.Placement.Ports, port.Conflicts) }
		for _, p := range n.Pods {
			if opens(p) && s.present(p) && !p.Finished() && !p.Placeholder {
				return &s.pod.Placement.Ports[i]
			}
		}
		promised := func(p *snapshot.Pod) bool { return p.Node == n && opens(p) }
		if slices.ContainsFunc(s.room.loadOf(n).daemons, opens) || slices.ContainsFunc(s.room.listening, promised) {
			return &s.pod.Placement.Ports[i]
		}
	}
	return nil
}

// readPorts looks for a rival. Whether a port is free is left to each node.
func (s *search) readPorts() {
	for _, port := range s.pod.Placement.Ports {
		for _, p := range s.room.listening {
			if slices.ContainsFunc(p.Placement.Ports, port.Conflicts) {
				s.heed(p)
			}
		}
	}
}
