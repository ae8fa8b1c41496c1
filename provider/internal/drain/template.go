package drain

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// NodeTemplate describes the nodes that a new group will have. What it does not
// mention is taken to be as on the old nodes.
type NodeTemplate struct {
	// Labels change the old nodes' labels, and Dropped lists those that go.
	Labels  map[string]string
	Dropped []string
	Taints  []corev1.Taint
	// Choices lists, for some labels, every value that a new node may have.
	Choices map[string][]string
	// SameSize is true when new nodes will be as large as the old ones.
	SameSize bool
	// AtMost bounds their size otherwise, unless it is zero.
	AtMost cloud.InstanceSize
	// Empty is true when the new group will start with no node.
	Empty bool
	// Size is how many nodes it will start with, and Max how many it may grow to. Each is 0 if unknown.
	Size, Max int
}

// rooms judges the pods of each workload together, and apart from all others. Which
// nodes the workloads will share is the scheduler's choice, and no ground for a warning.
type rooms struct {
	empty      *fit.Room
	byWorkload map[snapshot.Workload]*fit.Room
	// size is that of the new group at its start, or 0.
	size int
}

// rooms starts the new group with no node, and adds those that a workload needs, up to the maximum.
func (d preview) rooms(p *NodeTemplate) rooms {
	var growth fit.Growth
	var size int
	shrinks := d.roll.Shrinks
	unjudged := p == nil && !shrinks || len(d.old) == 0
	if !unjudged && !shrinks {
		growth, size = fit.Growth{Like: p.nodes(d.cluster, d.baseline), Nodes: math.MaxInt}, p.Size
		if p.Max > 0 {
			growth.Nodes = max(p.Max, p.Size)
		}
		if p.Size > 0 && !d.mayGrow() {
			growth.Nodes = p.Size
		}
	}
	empty := fit.NewRoom(d.cluster, d.lastingNodes(), growth)
	empty.Preview, empty.Unjudged = true, unjudged
	empty.Leaving = func(n *snapshot.Node) bool { return n.Leaving || d.roll.retires(n) }
	return rooms{empty, map[snapshot.Workload]*fit.Room{}, size}
}

// mayGrow reports whether the new group can get more nodes than it starts with. Waves add some for pods that fit nowhere.
func (d preview) mayGrow() bool { return d.cluster.HasAutoscaler() || d.roll.InWaves() }

// requireTotalRoom finds the pods too many for the nodes, whichever of them the scheduler lets share one.
func (d preview) requireTotalRoom(p *NodeTemplate) {
	nodes := d.lastingNodes()
	unbounded := len(d.roll.Beside)+len(d.cluster.NodePools) > 0 || slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return n.Object.Labels[snapshot.KarpenterLabel] != "" })
	if !d.roll.Shrinks {
		sizeIsKnown := p != nil && p.SameSize && p.Size > 0 && !d.mayGrow()
		if !sizeIsKnown || d.roll.New != nil || len(d.old) == 0 {
			return
		}
		nodes = append(nodes, slices.Repeat(p.nodes(d.cluster, d.baseline)[:1], p.Size)...)
	}
	needed, free := snapshot.Resources{}, snapshot.Resources{}
	for _, n := range nodes {
		free.Add(n.Allocatable, +1)
		free.Add(n.Used, -1)
	}
	for _, n := range d.old {
		pods, _ := d.podsToMove(n)
		for _, p := range pods {
			if p.Replaced() && p.Serving() && !p.Placeholder {
				needed.Add(p.Requests, +1)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		told := slices.ContainsFunc(d.plan.Blockers, func(b report.Blocker) bool { return b.Cause == report.Misfit })
		if needed[name] > free[name] && !unbounded && !told {
			d.block(report.Blocker{Subject: "the pods that have to move", Cause: report.Misfit, Certain: true, Reason: fmt.Sprintf(
				"together they request %d%% of the %s that the nodes which stay have free", 100*needed[name]/max(1, free[name]), name)})
		}
	}
}

func (r rooms) of(w snapshot.Workload) *fit.Room {
	if r.byWorkload[w] == nil {
		r.byWorkload[w] = r.empty.Fresh()
	}
	return r.byWorkload[w]
}

// warnings names the workloads for which a roll would count on an autoscaler.
func (r rooms) warnings() []string {
	var outgrown []report.Blocker
	for w, room := range r.byWorkload {
		if r.size > 0 && room.Added() > r.size {
			outgrown = append(outgrown, report.Blocker{Subject: w.String(), Reason: "it needs " + report.Count(room.Added(), "new node")})
		}
	}
	if len(outgrown) == 0 {
		return nil
	}
	return []string{report.List("The new group starts with "+report.Count(r.size, "node")+". Unless more are added, a pod of each of these will stay Pending:", outgrown)}
}

// nodes imagines one empty node that has started, for each combination of choices.
func (p *NodeTemplate) nodes(c *snapshot.Cluster, before baseline) []*snapshot.Node {
	old := before.nodes
	like, choices := old[0], map[string][]string{}
	for _, n := range old {
		if zone := n.Object.Labels[corev1.LabelTopologyZone]; !slices.Contains(choices[corev1.LabelTopologyZone], zone) {
			choices[corev1.LabelTopologyZone] = append(choices[corev1.LabelTopologyZone], zone)
		}
	}
	maps.Copy(choices, p.Choices)
	base := maps.Clone(like.Object.Labels)
	for _, key := range p.Dropped {
		delete(base, key)
	}
	maps.DeleteFunc(base, func(_, value string) bool { return value == like.Name }) // as a driver of local volumes sets
	base[snapshot.GroupLabel], base[corev1.LabelHostname] = "", ""
	maps.Copy(base, p.Labels)

	combinations := []map[string]string{base}
	for _, key := range slices.Sorted(maps.Keys(choices)) {
		var next []map[string]string
		for _, labels := range combinations {
			for _, value := range choices[key] {
				labels = maps.Clone(labels)
				labels[key] = value
				next = append(next, labels)
			}
		}
		combinations = next
	}

	taints := slices.DeleteFunc(slices.Clone(p.Taints), func(t corev1.Taint) bool { return before.isStartupTaint(t.Key, true) })
	nodes := make([]*snapshot.Node, len(combinations))
	for i, labels := range combinations {
		for alias, original := range labelAliases() {
			if _, ok := labels[alias]; ok {
				labels[alias] = labels[original]
			}
		}
		n := snapshot.Imagine(labels, taints, nil)
		if p.SameSize {
			n.Allocatable, n.AttachLimits = like.Allocatable, like.AttachLimits
		} else if size := p.AtMost; size.CPUs > 0 {
			n.Allocatable = maps.Clone(like.Allocatable)
			n.Allocatable[corev1.ResourceCPU], n.Allocatable[corev1.ResourceMemory] = size.CPUs*1000, size.MemoryMiB<<20*1000
			if size.NvidiaGPUs == 0 { // how many a node offers of those that it has is up to its device plugin
				delete(n.Allocatable, "nvidia.com/gpu")
			} else {
				n.Allocatable["nvidia.com/gpu"] = max(n.Allocatable["nvidia.com/gpu"], size.NvidiaGPUs*1000)
			}
		}
		n.CopyDaemons(like, func(daemon *snapshot.Pod) bool {
			set := c.DaemonSets[daemon.Workload]
			return set == nil || belongsOn(set, n)
		})
		nodes[i] = n
	}
	return nodes
}

// labelAliases are labels that repeat another's value.
func labelAliases() map[string]string {
	return map[string]string{
		"beta.kubernetes.io/arch":         corev1.LabelArchStable,
		"beta.kubernetes.io/os":           corev1.LabelOSStable,
		corev1.LabelInstanceType:          corev1.LabelInstanceTypeStable,
		corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
		"topology.ebs.csi.aws.com/zone":   corev1.LabelTopologyZone,
	}
}
