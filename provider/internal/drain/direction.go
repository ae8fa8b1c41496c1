package drain

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A rollback is a roll whose old groups are the attempts that were given up, and whose successor is the group that the
// roll began with. It asks nothing of the side that is broken. This file holds all that follows from that.

// direction is what a decision goes by.
type direction struct {
	conditions []condition
	rules      []rule
	exemptions []exemption
	endings    []ending

	// origin names the group that the roll began with. See givenUp.
	origin string
	// unproven are the load balancers that have yet to pass the successor's instances.
	unproven []cloud.Balancer
	// comingNodes imagines those that the successor has yet to launch. With none, any pod is taken to fit on them.
	comingNodes func(*view) []*snapshot.Node
	// collateral lists the workloads that a turn waits for, although it has not moved them.
	collateral func(v *view, lostBy time.Time) []snapshot.Workload
	// freesStranded is true when the old nodes end next, which frees the pods that are stuck on an unreachable one.
	freesStranded bool
	// hooksDecide is true when a hook can stop the roll.
	hooksDecide bool
}

func directionOf(roll Roll) direction {
	if roll.Back {
		return backward(roll)
	}
	return forward(roll)
}

func forward(roll Roll) direction {
	dir := direction{
		conditions: conditions(roll.Stage), rules: rules(), exemptions: exemptions(), endings: endings(),
		comingNodes: (*view).imagineComingNodes, collateral: (*view).lostPodsMeanwhile, freesStranded: true, hooksDecide: true,
	}
	if roll.Early {
		dir.exemptions = append(dir.exemptions, followerExemption)
	}
	if len(roll.Old) > 0 {
		dir.origin = roll.Old[0].Name
	}
	if roll.New != nil {
		dir.unproven = roll.New.Balancers
	}
	return dir
}

func backward(roll Roll) direction {
	return direction{
		conditions: []condition{
			(*decision).requireCredentials,
			(*decision).requireNoHold,
			(*decision).requireLock,
			(*decision).requireReadyOrigin,
		},
		rules:      rulesOfAnyMove(),
		exemptions: append(exemptions(), followerExemption, wayBackExemption),
		endings: []ending{
			(*decision).straysAreBack,
			(*decision).nodesAreAccountedFor,
			(*decision).workloadsAreWhole,
			(*decision).nodesHaveLeftBalancers,
			(*decision).nodesHaveFlushed, // a revert ends them next
		},
		origin:      roll.newName(),
		comingNodes: func(*view) []*snapshot.Node { return nil },
		collateral:  func(*view, time.Time) []snapshot.Workload { return nil },
	}
}

// Rollback returns the roll that takes this one back, for the caller to give its swapped Groups. It grows the
// group that the roll began with to the size that it had, within the same peak, and sets no rule aside.
func (r Roll) Rollback() Roll {
	back := Course{Back: true}
	if limit := r.Limit; limit != nil {
		back.Size, back.Limit = limit.Before, &Limit{Extra: limit.Extra, Peak: limit.Peak, Min: limit.Min, Max: limit.Max}
	}
	r.Course, r.Stage, r.Force, r.PauseAfter, r.Gates = back, Drain, false, nil, nil
	return r
}

// EndsOldNodes reports whether those end once the drain has, with any pod that it has left on them.
func (r Roll) EndsOldNodes() bool { return !r.Back && !r.Early }

// givenUp reports whether a node is on a side that pods are rescued from: it belongs to an attempt that a rollback or a later
// edit has given up. Where no group took over, that is any node but the origin's.
func (v *view) givenUp(n *snapshot.Node) bool {
	return n.Group != v.origin && (len(v.roll.Old) == 0 || v.roll.retires(n))
}

// givenUpGroups lists those attempts.
func (v *view) givenUpGroups() (groups []snapshot.Group) {
	for _, g := range v.roll.Old {
		if g.Name != v.origin {
			groups = append(groups, g)
		}
	}
	return groups
}
