package fit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A spread over host names counts the old nodes, so the emptiest of them limits what any new node may take.
// That includes the pod's own node, if the pod is the last there. A node without the label is not counted.

// hostnamesInTheWay finds the old nodes that must lose their label for the pod to fit, the emptiest
// first and no more than that takes. It returns the zero Finding if no such loss would help.
func (s *search) hostnamesInTheWay() Finding {
	i := slices.IndexFunc(s.skews, func(k skew) bool { return k.TopologyKey == corev1.LabelHostname })
	if i < 0 {
		return Finding{}
	}
	k, byPods := s.skews[i], map[int][]*snapshot.Node{}
	for _, n := range s.room.cluster.Nodes {
		if s.room.Leaving(n) && s.counts(k.Spread, n) {
			pods := k.pods[n.Object.Labels[corev1.LabelHostname]]
			byPods[pods] = append(byPods[pods], n)
		}
	}
	var nodes []*snapshot.Node
	whatIf := moment{unlabelled: map[*snapshot.Node]bool{}}
	for _, pods := range slices.Sorted(maps.Keys(byPods)) {
		for _, n := range byPods[pods] {
			nodes, whatIf.unlabelled[n] = append(nodes, n), true
		}
		if s.room.search(s.replacement, whatIf).find() != nil {
			return s.unlabel(nodes)
		}
	}
	return Finding{}
}

func (s *search) unlabel(nodes []*snapshot.Node) Finding {
	const counted = "its topology spread over " + corev1.LabelHostname + " counts "
	v := Finding{Reason: counted + "cordoned nodes, until they have lost that label", Unlabel: nodes}
	for _, n := range nodes {
		for _, p := range s.room.hostnameUsers(n) {
			held := Finding{Reason: fmt.Sprintf("%sthe cordoned node %s, which keeps that label for %s; give the spread nodeTaintsPolicy: Honor", counted, n.Name, p)}
			held.Lasting = outlastsOthers(p) || p == s.pod
			if held.Lasting {
				return held
			}
			if v.Awaits == nil {
				v, v.Awaits = held, p
			}
		}
	}
	return v
}

// lostHostname reports whether a node that has the label is taken to be without it.
func (s *search) lostHostname(n *snapshot.Node) bool {
	return s.unlabelled[n] || s.settled && s.room.Leaving(n) && !slices.ContainsFunc(s.room.hostnameUsers(n), outlastsOthers)
}

// outlastsOthers reports whether a pod is on its node for as long as any other has to move.
func outlastsOthers(p *snapshot.Pod) bool { return !p.Movable() || p.PerNode }

// hostnameUsers lists the pods that depend on their node's host name label, by name.
func (s *site) hostnameUsers(n *snapshot.Node) []*snapshot.Pod {
	if users, known := s.users[n]; known {
		return users
	}
	object := *n.Object
	object.Labels = maps.Clone(object.Labels)
	delete(object.Labels, corev1.LabelHostname)
	unlabelled := &snapshot.Node{Object: &object}

	var users []*snapshot.Pod
	for _, p := range n.Pods {
		keepsApart := slices.ContainsFunc(p.Placement.AntiAffinity, func(t snapshot.Term) bool { return t.TopologyKey == corev1.LabelHostname })
		losesVolume := unreachableVolume(s.cluster, p, unlabelled) != nil && unreachableVolume(s.cluster, p, n) == nil
		if !p.Finished() && (keepsApart || losesVolume || s.selectsHost(p, n, unlabelled)) {
			users = append(users, p)
		}
	}
	slices.SortFunc(users, snapshot.CompareNames)
	s.users[n] = users
	return users
}

// selectsHost asks a DaemonSet's template too, because its controller deletes a pod from a node that stops matching.
func (s *site) selectsHost(p *snapshot.Pod, n, unlabelled *snapshot.Node) bool {
	selects := func(p *snapshot.Pod) bool { return !Matches(p, unlabelled) && Matches(p, n) }
	set := s.cluster.DaemonSets[p.Workload]
	return selects(p) || set != nil && selects(set.Template)
}

// CanLoseHostname reports whether a node has that label, and no pod there depends on it.
func (s *site) CanLoseHostname(n *snapshot.Node) bool {
	return n.Object.Labels[corev1.LabelHostname] != "" && len(s.hostnameUsers(n)) == 0
}
