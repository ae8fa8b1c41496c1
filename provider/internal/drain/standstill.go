package drain

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A roll that has stalled has every later update of its stack meet the same stall. Only the first has to wait it out.

// repeatGrace lets what the same update has just changed take effect.
const repeatGrace = 30 * time.Second

// Standstill is a digest of a plan that goes nowhere: the settings, how far the roll has come, and what is in its way.
// A new node changes it, and so does a new pod of a workload that is in the way.
func Standstill(c *snapshot.Cluster, roll Roll, plan Plan) string {
	options, _ := json.Marshal(roll.Options) // state holds them so
	facts := []string{string(options), fmt.Sprint(roll.Stage, roll.Back, plan.Drained)}
	for _, g := range roll.All() {
		facts = append(append(facts, fmt.Sprint(g.Name, g.Desired)), g.Instances...)
	}
	for _, n := range c.NodesOf(roll.All()...) {
		facts = append(facts, n.Name)
	}
	for _, h := range plan.Barriers {
		facts = append(facts, string(h.Cause)+h.Subject)
	}
	inTheWay := map[string]bool{}
	for _, b := range plan.Blockers {
		facts, inTheWay[b.Workload] = append(facts, fmt.Sprint(b.Cause, cmp.Or(b.Workload, b.Subject))), true
	}
	for w := range plan.tallies {
		if inTheWay[w.String()] {
			for _, p := range c.PodsOf(w) {
				facts = append(facts, string(p.UID))
			}
		}
	}
	slices.Sort(facts)
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(slices.Compact(facts), "\n"))))
}

// NoteStall records a Standstill that has lasted for drain.stallTimeout.
func (l *Ledger) NoteStall(standstill string) {
	l.Stall = standstill
	l.Version++
}

// Repeats returns when to give up on a plan that is stuck just as an earlier run was, or zero if it is not.
// Harm is never cut short, since a rollback follows only a whole stall.
func (p *StallClock) Repeats(c *snapshot.Cluster, m *Memory, roll Roll, plan Plan, now time.Time) time.Time {
	if roll.Ledger.Stall == "" || roll.Retry || p.waiting || Standstill(c, roll, plan) != roll.Ledger.Stall {
		return time.Time{}
	}
	if roll.RollsBack && !roll.Back && len(Unready(c, m, roll, now)) > 0 {
		return time.Time{}
	}
	if p.repeating.IsZero() {
		p.repeating = now
	}
	return latest(p.repeating, p.advanced, p.balancersDue).Add(repeatGrace)
}
