package drain

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Prospect describes the nodes that a new group will have. What it does not
// mention is taken to be as on the old nodes.
type Prospect struct {
	// Labels change the old nodes' labels, and Dropped lists those that go.
	Labels  map[string]string
	Dropped []string
	Taints  []corev1.Taint
	// Choices lists, for some labels, every value that a new node may have.
	Choices map[string][]string
	// SameSize is true when new nodes will be as large as the old ones.
	SameSize bool
	// Empty is true when the new group will start with no node.
	Empty bool
}

// Forecast is how a roll would go if it began now.
type Forecast struct {
	Pods int
	// Stops would stop the roll. Hurts would not, but somebody would notice.
	Stops, Hurts []Blocker
	// BalancerDelay is drain.loadBalancerDelay as it applies in this cluster.
	BalancerDelay time.Duration
	// Warnings are about the cluster, and what others do in it.
	Warnings []string
}

// Predict puts each pod on the old nodes to the rules that Decide applies. With
// no prospect, it does not judge fit.
func Predict(c *Cluster, roll Roll, prospect *Prospect, now time.Time) Forecast {
	d := newDecision(c, NewMemory(), roll, now)
	d.space = newRoom(c, roll)
	d.space.unjudged = prospect == nil || len(d.old) == 0
	if !d.space.unjudged {
		started := *prospect
		started.Taints = slices.DeleteFunc(slices.Clone(prospect.Taints), func(t corev1.Taint) bool { return d.isStartupTaint(t.Key, true) })
		_, like := d.baseline()
		d.space.nodes = append(started.nodes(like), d.space.nodes...)
	}
	forecast := Forecast{Stops: d.unaccounted(), BalancerDelay: d.balancerDelay(), Warnings: d.warnings(prospect)}
	for _, n := range d.old {
		pods, _ := d.podsToMove(n)
		for _, p := range pods {
			forecast.Pods++
			clear(d.space.taken) // each pod is judged alone
			if cause, reason := d.obstacle(p); reason != "" {
				forecast.Stops = append(forecast.Stops, Blocker{Subject: p.String(), Cause: cause, Reason: reason})
			}
			for _, reason := range d.harms(p) {
				forecast.Hurts = append(forecast.Hurts, Blocker{Subject: p.String(), Reason: reason})
			}
		}
	}
	if prospect != nil && prospect.Empty && forecast.Pods > 0 {
		forecast.Warnings = append(forecast.Warnings, "The roll would stop, because "+emptySuccessor("the new group")+".")
	}
	return forecast
}

func (d *decision) warnings(prospect *Prospect) (warnings []string) {
	if p := d.ownPod(); p != nil {
		warnings = append(warnings, "Pulumi runs in "+p.String()+", on a node of this group. "+
			"The update moves the other pods first and then stops; a second `pulumi up`, from a pod on the new nodes, finishes the roll.")
	}
	if missed := d.zonesMissed(prospect); len(missed) > 0 {
		warnings = append(warnings, "subnetIds: the old nodes are also in "+strings.Join(missed, " and ")+", where the new group has no subnet. "+
			"Pods with a volume there cannot move, and the others lose that zone.")
	}
	karpenter := slices.ContainsFunc(d.cluster.sorted, func(n *Node) bool { return n.object.Labels[karpenterLabel] != "" })
	if karpenter && d.roll.PauseAfter != nil {
		warnings = append(warnings, "Karpenter may consolidate its own nodes onto the new group during the pause, which puts more pods on it than the canary's. "+
			"To prevent that, give its NodePools a disruption budget of 0 nodes until the roll is over.")
	}
	if old, nodes := d.baseline(); slices.ContainsFunc(nodes, func(n *Node) bool { return HasLostTaint(n.object, old) }) {
		warnings = append(warnings, "The old nodes have lost a taint that their group declares, and to taint the group might bring it back, so eksroll does not. "+
			"A node that joins the old group during a pause can take pods until the next `pulumi up`.")
	}
	return warnings
}

// HasLostTaint reports whether a node lacks a taint that its group declares.
func HasLostTaint(n *corev1.Node, g Group) bool {
	return slices.ContainsFunc(g.Taints, func(key string) bool { return key != RetiringTaint && !HasTaint(n, key) })
}

func (d *decision) zonesMissed(prospect *Prospect) (missed []string) {
	if prospect == nil || prospect.Choices[corev1.LabelTopologyZone] == nil {
		return nil
	}
	for _, n := range d.old {
		if zone := n.object.Labels[corev1.LabelTopologyZone]; zone != "" && !slices.Contains(prospect.Choices[corev1.LabelTopologyZone], zone) {
			missed = append(missed, zone)
		}
	}
	slices.Sort(missed)
	return slices.Compact(missed)
}

// obstacle is what consider would say of the pod if it were the first to go.
func (d *decision) obstacle(p *Pod) (Cause, string) {
	v := d.consider(p)
	cause, reason := v.cause, v.reason
	if cause == Terminating || cause == Replacement {
		return 0, ""
	}
	if budgets := d.cluster.budgetsOf(p); reason == "" && len(budgets) > 1 {
		return Budget, describeBudgets(budgets) // a surge gets as far as the eviction
	}
	if cause == Misfit && followsGroupName(p) {
		reason = "it selects the old group by name, and moves only if this program feeds it the `nodeGroupName` output"
	}
	return cause, reason
}

// followsGroupName reports whether the pod's own node would stop suiting it under another group's name.
func followsGroupName(p *Pod) bool {
	renamed := &Node{object: p.host.object.DeepCopy()}
	metav1.SetMetaDataLabel(&renamed.object.ObjectMeta, GroupLabel, "")
	return !matches(p, renamed)
}

func (d *decision) harms(p *Pod) (reasons []string) {
	if p.bare() && d.roll.EvictBarePods {
		reasons = append(reasons, "it has no controller, and will not come back")
	}
	if p.replaced() && p.serving() && d.tally(p.workload).target == 1 && !p.surged {
		if !d.canSurge(p) {
			reasons = append(reasons, "it is a single replica, and will have a gap")
		} else if !d.roll.Surge {
			reasons = append(reasons, "it is a single replica, and will have a gap unless drain.surge is set")
		}
	}
	if p.hasEmptyDir {
		reasons = append(reasons, "its emptyDir data goes with it")
	}
	return reasons
}

// nodes imagines one empty node for each combination of choices.
func (p *Prospect) nodes(old []*Node) []*Node {
	like, choices := old[0], map[string][]string{}
	for _, n := range old {
		if zone := n.object.Labels[corev1.LabelTopologyZone]; !slices.Contains(choices[corev1.LabelTopologyZone], zone) {
			choices[corev1.LabelTopologyZone] = append(choices[corev1.LabelTopologyZone], zone)
		}
	}
	maps.Copy(choices, p.Choices)
	base := maps.Clone(like.object.Labels)
	for _, key := range p.Dropped {
		delete(base, key)
	}
	maps.DeleteFunc(base, func(_, value string) bool { return value == like.name }) // as a driver of local volumes sets
	base[GroupLabel], base[corev1.LabelHostname] = "", ""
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

	nodes := make([]*Node, len(combinations))
	for i, labels := range combinations {
		for alias, original := range labelAliases {
			if _, ok := labels[alias]; ok {
				labels[alias] = labels[original]
			}
		}
		n := newNode("")
		n.object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.NodeSpec{Taints: p.Taints}}
		if p.SameSize {
			n.allocatable, n.used = like.allocatable, like.daemons
		}
		nodes[i] = n
	}
	return nodes
}

// labelAliases are labels that repeat another's value.
var labelAliases = map[string]string{
	"beta.kubernetes.io/arch":         corev1.LabelArchStable,
	"beta.kubernetes.io/os":           corev1.LabelOSStable,
	corev1.LabelInstanceType:          corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
	"topology.ebs.csi.aws.com/zone":   corev1.LabelTopologyZone,
}
