package fit

import (
	"maps"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// The scheduler need not choose the node that a pod was promised, nor take the pods in our order.
// So a pod goes only if no choice can leave it, or one that went before it, without a node.
// Otherwise it waits until those have been scheduled.

const neededByOthers = "the free room is needed by pods that are on their way"

// MaxUnscheduled bounds the replacements that have no node yet. Each is weighed
// against all the others, so without a bound the work would grow as their square.
const MaxUnscheduled = 128

// contest says why a pod that has found a node must wait all the same, if it must.
func (r *Room) contest(s *search, n *snapshot.Node) (reason string) {
	if s.rival != nil {
		return "where it can go depends on where the next pod of " + s.rival.Workload.String() + " is scheduled"
	}
	if r.isAdded(n) || len(r.crowd.pods) == 0 {
		return ""
	}
	all := r.crowd.with(s)
	for i := len(all.pods) - 1; i >= 0; i-- {
		if !all.leaves(all.pods[i]) {
			return neededByOthers
		}
	}
	return ""
}

// crowd is the pods that have been promised room on nodes that exist.
type crowd struct {
	pods           []*search
	total, largest snapshot.Resources
	// size grows whenever largest does.
	size int64
}

// margin is how many pods it takes, at the least, to fill every node that suits one, if none is larger than size.
type margin struct{ pods, size int64 }

func (c crowd) with(s *search) crowd {
	next := crowd{pods: append(c.pods, s), total: snapshot.Resources{}, largest: snapshot.Resources{}, size: c.size}
	maps.Copy(next.total, c.total)
	maps.Copy(next.largest, c.largest)
	next.total.Add(s.needs, +1)
	for name, amount := range s.needs {
		if more := amount - next.largest[name]; more > 0 {
			next.largest[name], next.size = amount, next.size+more
		}
	}
	return next
}

// leaves reports whether the rest of the crowd leaves one of its pods a node, wherever they go.
func (c crowd) leaves(s *search) bool {
	others := int64(len(c.pods) - 1)
	if s.margin.size >= c.size && s.margin.pods > others {
		return true
	}
	// Counting on to twice the need spares most of the pods that follow from counting again.
	enough, roomy := 2*others+1, false
	s.margin = margin{size: c.size}
	for _, n := range s.room.nodes {
		if !s.hasRoom(n, nil) || !s.admits(n) {
			continue
		}
		toFill, holdsAll := enough, true
		for name, amount := range s.needs {
			if amount > 0 {
				left := s.left(n, name)
				toFill, holdsAll = min(toFill, left/c.largest[name]+1), holdsAll && left >= c.total[name]-amount
			}
		}
		s.margin.pods, roomy = s.margin.pods+toFill, roomy || holdsAll
		if s.margin.pods >= enough {
			break
		}
	}
	return roomy || s.margin.pods > others
}
