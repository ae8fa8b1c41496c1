package fit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Explain says why take failed. lasting is true if waiting cannot help.
func (r *Room) Explain(p *snapshot.Pod) (reason string, lasting bool) {
	if r.pinned(p) {
		return p.Workload.String() + " pins it to this node by spec.nodeName", true
	}
	p = r.replacement(p)
	nodes, local := r.nodes, r.cluster.LocalVolume(p)
	keep := func(ok func(*snapshot.Node) bool) bool {
		kept := slices.DeleteFunc(slices.Clone(nodes), func(n *snapshot.Node) bool { return !ok(n) })
		if len(kept) > 0 {
			nodes = kept
		}
		return len(kept) > 0
	}
	switch {
	case local != nil && !keep(func(n *snapshot.Node) bool { return r.unreachableVolume(p, n) == nil }):
		return "its volume " + local.Name + " exists only on this node", true
	case len(nodes) == 0:
		return "no other node is Ready and schedulable", true
	case !keep(func(n *snapshot.Node) bool { return Matches(p, n) }):
		return "no node that stays matches its node selector or affinity", true
	case !keep(func(n *snapshot.Node) bool { return untolerated(p, n) == nil }):
		return "it does not tolerate the taint " + untolerated(p, nodes[0]).ToString() + " on the nodes that stay", true
	case !keep(func(n *snapshot.Node) bool { return r.unreachableVolume(p, n) == nil }):
		return "no node that stays is in the zone of its volume " + r.unreachableVolume(p, nodes[0]).Name, true
	case keep(func(n *snapshot.Node) bool { return lacking(p, n, n.Used, nil) == "" || r.couldAdd(n, p) }):
		return "the free room is needed by pods that are on their way", false
	}
	for _, name := range slices.Sorted(maps.Keys(p.Requests)) {
		var most int64
		for _, n := range nodes {
			most = max(most, n.Allocatable[name]-n.Used[name])
		}
		if most < p.Requests[name] {
			device := strings.Contains(string(name), "/") // its plugin can take minutes to announce it
			return fmt.Sprintf("no node that stays has %s %s free (most: %s)", amount(name, p.Requests[name]), name, amount(name, most)), !device
		}
	}
	return "no node that stays has room for all its requests at once", true
}

func amount(name corev1.ResourceName, thousandths int64) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		return strconv.FormatInt(thousandths/1000>>20, 10) + "Mi"
	}
	return strconv.FormatFloat(float64(thousandths)/1000, 'f', -1, 64)
}
