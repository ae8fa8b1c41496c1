package drain

import (
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// hostPathNotice names the data that a pod leaves on its node. It may be a cache, so the roll goes on.
func hostPathNotice(_ *view, p *snapshot.Pod) string {
	if len(p.HostPaths) == 0 {
		return ""
	}
	return "what it wrote to the hostPath " + strings.Join(p.HostPaths, " and ") + " is deleted with its node"
}

// HostPathWriters lists the pods whose data a roll will delete. It reads every old pod, so it is for a drain's start.
func HostPathWriters(c *snapshot.Cluster, roll Roll) (writers []report.Blocker) {
	for _, n := range roll.OldNodes(c) {
		for _, p := range n.Pods {
			if reason := hostPathNotice(nil, p); reason != "" && p.Movable() {
				writers = append(writers, report.Blocker{Subject: p.String(), Node: n.Name, Reason: reason})
			}
		}
	}
	return writers
}
