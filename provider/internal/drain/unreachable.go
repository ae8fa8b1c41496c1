package drain

import "time"

// partitionSpread is how far apart the nodes behind one partition are marked unreachable: a heartbeat and a check.
const partitionSpread = 15 * time.Second

// mayStillRun says why a pod on an unreachable node is not taken for dead, if it is not. One
// node dies, but most of a group at once is more likely cut off from the control plane.
func (d *decision) mayStillRun(p *Pod) (Cause, string) {
	if !p.host.unreachable {
		return 0, ""
	}
	// Only the first group counts, so that a revert gets away from an attempt whose nodes all fell silent.
	old, nodes := d.baseline()
	switch {
	case countFunc(nodes, func(n *Node) bool { return n.unreachable })*2 > len(nodes):
		return Partition, "most nodes of " + old.Name + " are unreachable, so it may well be running still"
	case !d.due(p.host.readySince.Add(partitionSpread)):
		return Silent, "its node has only just become unreachable"
	}
	return 0, ""
}
