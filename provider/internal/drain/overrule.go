package drain

import "time"

// SetAside overrules a stalled plan's blockers, where the roll may, and reports whether it can go on.
// Another group's roll may have done so since the plan was made, which serves as well.
func (m *Memory) SetAside(roll Roll, plan Plan, now time.Time) bool {
	switch {
	case roll.Goal == Teardown:
		m.abandon(plan.Blockers)
	case roll.Goal == Empty && roll.Force:
		m.overrule(plan.Blockers)
	default:
		return false
	}
	if m.setAside() == plan.setAside {
		return false
	}
	m.advancedAt = now
	return true
}

func (m *Memory) setAside() int { return len(m.overruled) + len(m.abandoned) }

// overrule sets aside, for drain.force, just the rules that block.
func (m *Memory) overrule(blockers []Blocker) {
	for _, b := range blockers {
		switch b.Cause {
		case Unanswered:
		case Volume:
			m.overruled[rule{cause: Volume, node: b.Node}] = true
		case Misfit: // its replacement is sure not to come
			m.overruled[rule{cause: Replacement, workload: b.workload}] = true
			fallthrough
		default:
			m.overruled[rule{cause: b.Cause, workload: b.workload}] = true
		}
	}
}

// abandon has a teardown leave the workloads that will not move, and go on to the others.
func (m *Memory) abandon(blockers []Blocker) {
	for _, b := range blockers {
		switch b.Cause {
		case Unanswered, Unstarted:
		case Volume:
			m.overruled[rule{cause: Volume, node: b.Node}] = true
		default:
			m.abandoned[b.workload] = b.Reason
		}
	}
}
