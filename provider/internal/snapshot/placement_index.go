package snapshot

import (
	"iter"
	"math"

	"k8s.io/apimachinery/pkg/selection"
)

// PodIndex holds the pods that occupy a node. It narrows a term down to a few of them,
// which the caller then puts to Cluster.Selects. The zero value is empty.
type PodIndex struct {
	// labelled lists a pod under each of its labels, and under its namespace.
	labelled postings
	// repelling lists a pod under labels that each of its anti-affinity terms requires.
	repelling postings
}

// label is a pod's label. With no key it stands for a namespace, and with neither key nor value for any pod.
type label struct{ key, value string }

type postings map[label]map[*Pod]struct{}

func (ps *postings) add(l label, p *Pod) {
	if *ps == nil {
		*ps = postings{}
	}
	if (*ps)[l] == nil {
		(*ps)[l] = map[*Pod]struct{}{}
	}
	(*ps)[l][p] = struct{}{}
}

func (ps *postings) remove(l label, p *Pod) {
	delete((*ps)[l], p)
	if len((*ps)[l]) == 0 {
		delete(*ps, l)
	}
}

// Add enters a pod, unless it has no node or has finished.
func (x *PodIndex) Add(p *Pod) { x.edit(p, (*postings).add) }

// Remove undoes Add.
func (x *PodIndex) Remove(p *Pod) { x.edit(p, (*postings).remove) }

func (x *PodIndex) edit(p *Pod, edit func(*postings, label, *Pod)) {
	if p.NodeName == "" || p.Finished() {
		return
	}
	for l := range labelsOf(p) {
		edit(&x.labelled, l, p)
	}
	for i := range p.Placement.AntiAffinity {
		for anchors := range p.Placement.AntiAffinity[i].anchors {
			for _, l := range anchors {
				edit(&x.repelling, l, p)
			}
			break // one is enough to be found by
		}
	}
}

// Candidates yields, once each, the pods that a term may select.
func (x *PodIndex) Candidates(t *Term) iter.Seq[*Pod] {
	var rarest []label
	least := math.MaxInt
	for anchors := range t.anchors {
		var pods int
		for _, l := range anchors {
			pods += len(x.labelled[l])
		}
		if pods < least {
			rarest, least = anchors, pods
		}
	}
	return func(yield func(*Pod) bool) {
		for _, l := range rarest {
			for p := range x.labelled[l] {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// Repelling yields the pods whose anti-affinity may select a pod, some perhaps twice.
func (x *PodIndex) Repelling(p *Pod) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for l := range labelsOf(p) {
			for other := range x.repelling[l] {
				if !yield(other) {
					return
				}
			}
		}
	}
}

func labelsOf(p *Pod) iter.Seq[label] {
	return func(yield func(label) bool) {
		for key, value := range p.Labels {
			if !yield(label{key, value}) {
				return
			}
		}
		_ = yield(label{value: p.Namespace}) && yield(label{})
	}
}

// anchors yields sets of labels. Every pod that the term selects has exactly one label of each set.
func (t *Term) anchors(yield func([]label) bool) {
	requirements, selectable := t.Selector.Requirements()
	if !selectable {
		return
	}
	for i := range requirements {
		r := &requirements[i]
		if op := r.Operator(); op != selection.In && op != selection.Equals {
			continue
		}
		var set []label
		for value := range r.Values() {
			set = append(set, label{r.Key(), value})
		}
		if !yield(set) {
			return
		}
	}
	if t.namespaceSelector == nil && len(t.namespaces) == 1 {
		yield([]label{{value: t.namespaces[0]}})
	} else {
		yield([]label{{}})
	}
}
