package drain

// podsToMove splits a node's movable pods into those that its turn waits for,
// and those that it will leave behind.
func (d *decision) podsToMove(n *Node) (pods []*Pod, left []Blocker) {
	for _, p := range byName(n.pods) {
		if !p.movable() {
			continue
		}
		if reason := d.excuse(p); reason != "" {
			left = append(left, Blocker{Subject: p.String(), Node: n.name, Reason: reason})
		} else {
			pods = append(pods, p)
		}
	}
	return pods, left
}

// excuse says why a node need not wait for a pod, if it need not.
func (d *decision) excuse(p *Pod) string {
	switch {
	case p.terminating() && p.host.unreachable:
		return "its node is unreachable"
	case d.roll.Runner.is(p):
		return runsPulumi
	case d.roll.Goal == Teardown && d.keepsComingBack(p):
		return comesBack(p.workload)
	case d.roll.Goal == Teardown:
		return d.leftByTeardown(p)
	case p.terminating() && d.overruled(Terminating, p.workload):
		return "drain.force does not wait for it to terminate"
	case p.terminating():
		return ""
	case d.keepsComingBack(p) && (d.cannotBeLeft(p) == "" || d.overruled(Returning, p.workload)):
		return comesBack(p.workload)
	case d.roll.Goal == Ahead && followsGroupName(p):
		return "it selects the old group by name"
	}
	return ""
}

// givenUpOn reports whether there is no point in waiting for a workload's replacements.
func (d *decision) givenUpOn(w Workload) bool {
	if d.roll.Goal == Teardown {
		pending := d.tally(w).unscheduled()
		return d.memory.abandoned[w] != "" || pending != nil && !d.untakenRoom().take(pending) && d.startingNodeFor(pending) == nil
	}
	return d.overruled(Replacement, w)
}

// overruled asks this roll's own setting too, because another group's roll shares the memory.
func (d *decision) overruled(cause Cause, w Workload) bool {
	return d.roll.Force && d.memory.overruled[rule{cause: cause, workload: w}]
}

// move asks a pod to go if every rule allows it, and otherwise says which does not.
func (d *decision) move(p *Pod) {
	if d.moving[p] {
		return
	}
	v := d.consider(p)
	if v.reason != "" {
		d.block(Blocker{Subject: p.String(), Node: p.node, Cause: v.cause, Reason: v.reason, workload: p.workload})
	}
	move := v.move
	if move == nil {
		return
	}
	d.moving[p] = true
	d.plan.Moves = append(d.plan.Moves, *move)
	if len(move.budgets) > 0 {
		d.spent[move.budgets[0]] += move.cost
	}
	if t := d.tally(p.workload); !d.memory.claimed(p) {
		t.going = append(t.going, p)
		switch {
		case !p.serving():
			t.ailing--
		case p.surged:
			t.surged--
		default:
			t.ready--
			t.asked++
		}
	}
}

// room is the free space, less what the replacements already on their way will need.
func (d *decision) room() *room {
	if d.space != nil {
		return d.space
	}
	d.space = newRoom(d.cluster, d.roll)
	for _, w := range sortedWorkloads(d.promised) {
		t := d.tally(w)
		missing := t.target - t.live()
		for _, p := range t.unready {
			if p.node == "" {
				missing++
			}
		}
		if missing > 0 && len(d.cluster.workloads[w]) > 0 {
			like := byName(d.cluster.workloads[w])[0]
			for range missing {
				d.space.take(like)
			}
		}
	}
	return d.space
}

func (d *decision) untakenRoom() *room { return newRoom(d.cluster, d.roll) }
