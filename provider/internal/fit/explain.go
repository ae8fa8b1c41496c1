package fit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Explain says why Take failed. lasting is true if waiting cannot help.
func (r *Room) Explain(p *snapshot.Pod) (reason string, lasting bool) {
	v := r.refuse(r.replace(p, false))
	return v.Reason, v.Lasting
}

// refuse gives the verdict on a pod that has found no node.
func (r *Room) refuse(want *replacement) Finding {
	if want.pinned {
		return Finding{Reason: want.pod.Workload.String() + " pins it to this node by spec.nodeName", Lasting: true}
	}
	v := r.search(want, moment{settled: r.Preview}).explain()
	if len(r.taken) == 0 || !r.Fresh().take(want) {
		return v
	}
	// It would fit, but for the pods that went before it.
	if !r.Preview {
		v.Lasting = false
	} else if len(r.added) > 0 && len(r.added) == r.growth.Nodes {
		v.Reason += ", and the new group has at most " + report.Count(r.growth.Nodes, "node")
	}
	return v
}

// candidates are the nodes that have passed every filter so far.
type candidates []*snapshot.Node

// keep applies a filter and reports true, unless that would leave none.
func (c *candidates) keep(ok func(*snapshot.Node) bool) bool {
	kept := slices.DeleteFunc(slices.Clone(*c), func(n *snapshot.Node) bool { return !ok(n) })
	if len(kept) > 0 {
		*c = kept
	}
	return len(kept) > 0
}

// explain names the filter that rules out the last node.
func (s *search) explain() Finding {
	r, p := s.room, s.pod
	nodes := candidates(slices.Collect(r.open))
	if r.Preview && len(r.added) == 0 {
		nodes = append(nodes, r.growth.Like...)
	}
	reaches := func(n *snapshot.Node) bool { return unreachableVolume(r.cluster, p, n) == nil }
	lasting := func(reason ...string) Finding { return Finding{Reason: strings.Join(reason, " "), Lasting: true} }
	switch {
	case s.local != nil && !nodes.keep(reaches):
		return lasting("its volume", s.local.Name, "exists only on this node")
	case len(nodes) == 0:
		return lasting("no other node is Ready and schedulable")
	case !nodes.keep(func(n *snapshot.Node) bool { return Matches(p, n) }):
		return lasting("no node that stays matches its node selector or affinity")
	case !nodes.keep(func(n *snapshot.Node) bool { return untolerated(p, n) == nil }):
		return lasting("it does not tolerate the taint", untolerated(p, nodes[0]).ToString(), "on the nodes that stay")
	case !nodes.keep(reaches):
		return lasting("no node that stays is in the zone of its volume", unreachableVolume(r.cluster, p, nodes[0]).Name)
	case !nodes.keep(func(n *snapshot.Node) bool { return s.hasRoom(n, nil) }):
		return s.explainShortage(nodes)
	case !nodes.keep(func(n *snapshot.Node) bool { return s.portInUse(n) == nil }):
		return lasting("its host port", s.portInUse(nodes[0]).String(), "is in use on every node that could take it")
	case !nodes.keep(func(n *snapshot.Node) bool { return s.repelled.from(n) == nil }):
		return lasting(s.describe(s.repelled.from(nodes[0])), "rules out every node that could take it")
	case !nodes.keep(s.near.allows):
		term := s.near.terms[0]
		return lasting("no node that could take it is near a pod that its pod affinity asks for:", term.Selector.String(), "by", term.TopologyKey)
	case !nodes.keep(func(n *snapshot.Node) bool { return s.skewedOn(n) == nil }):
		k := s.skewedOn(nodes[0])
		return lasting(fmt.Sprintf("the topology spread of %s over %s (maxSkew %d) rules out every node that could take it", p.Workload, k.TopologyKey, k.MaxSkew))
	}
	return Finding{Reason: neededByOthers}
}

func (s *search) describe(c *conflict) string {
	owner, other := s.pod.Workload, c.with.Workload
	if !c.own {
		owner, other = other, owner
	}
	text := fmt.Sprintf("the pod anti-affinity of %s by %s", owner, c.key)
	if other != owner {
		text += ", against " + other.String() + ","
	}
	return text
}

func (s *search) explainShortage(nodes candidates) Finding {
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		left := -s.needs[name]
		for _, n := range nodes {
			left = max(left, s.left(n, name))
		}
		if left >= 0 {
			continue
		}
		if driver, ok := strings.CutPrefix(string(name), slotPrefix); ok {
			return Finding{Reason: "every node that could take it is at its limit of attached " + driver + " volumes", Lasting: true}
		}
		device := strings.Contains(string(name), "/") // its plugin can take minutes to announce it
		reason := fmt.Sprintf("no node that stays has %s %s free (most: %s)", amount(name, s.needs[name]), name, amount(name, s.needs[name]+left))
		return Finding{Reason: reason, Lasting: !device}
	}
	return Finding{Reason: "no node that stays has room for all its requests at once", Lasting: true}
}

func amount(name corev1.ResourceName, thousandths int64) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		return strconv.FormatInt(thousandths/1000>>20, 10) + "Mi"
	}
	return strconv.FormatFloat(float64(thousandths)/1000, 'f', -1, 64)
}
