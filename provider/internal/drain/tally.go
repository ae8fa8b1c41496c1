package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// clockSlack allows for a difference between our clock and the API server's.
const clockSlack = time.Minute

// tally is where a workload stands, counting the moves already asked for.
type tally struct {
	// best is how many Ready pods the workload had at its best, within what it now wants.
	best int
	// step is how far below best it may be taken when no budget says.
	step int

	ready    int             // serving, settled, and not asked to go
	settling []*snapshot.Pod // serving, but not available yet
	surged   int             // serving until a replacement is
	surging  []*snapshot.Pod // those, as the decision began
	going    []*snapshot.Pod // asked to go, or terminating
	unready  []*snapshot.Pod
	// asked counts those going that still serve, because no request for them has succeeded.
	asked int
	// refused counts those asked whose request has failed.
	refused int
	// unreadyOnOld counts the unready pods that are on old nodes, and so are nobody's replacement.
	unreadyOnOld int
	// arrived counts the pods that serve on nodes that stay.
	arrived int
	// awaited names the setting that those settling wait for.
	awaited string
	// createFailure is why no replacement can be made, if that is known.
	createFailure string
	faults        snapshot.Faults
	// startTime is zero until an estimate has asked.
	startTime time.Duration
}

func (v *view) tally(w snapshot.Workload) *tally {
	if t := v.tallies[w]; t != nil {
		return t
	}
	t, onTrial := &tally{step: 1, faults: v.faultsOf(w)}, 0
	for _, p := range v.cluster.PodsOf(w) {
		if p.Serving() && !p.Node.Leaving {
			t.arrived++
		}
		switch {
		case p.Finished():
		case p.Terminating() || v.memory.mayGo(p):
			t.going = append(t.going, p)
			if p.Serving() && !v.memory.accepted(p) {
				t.asked++
				if v.memory.moves[p.UID].err != nil && !p.Surged {
					t.refused++
				}
			}
		case !p.Serving():
			t.unready = append(t.unready, p)
			if p.Node.Leaving {
				t.unreadyOnOld++
			}
		case p.Surged:
			t.surged, t.surging = t.surged+1, append(t.surging, p)
		case v.isOnTrial(p, t.faults):
			t.settling, t.awaited = append(t.settling, p), report.Brief(crashTrial)+", in a workload that has been crashing"
			onTrial++
		case v.isAvailable(p):
			t.ready++
		default:
			t.settling, t.awaited = append(t.settling, p), v.availabilitySetting(w)
		}
	}
	slices.SortFunc(t.going, snapshot.CompareNames)
	slices.SortFunc(t.surging, snapshot.CompareNames)
	slices.SortFunc(t.unready, snapshot.CompareNames)

	t.best = max(t.ready+len(t.settling)-onTrial, v.memory.best[w], v.promised[w])
	if owner := v.cluster.Controllers[w]; owner != nil {
		unplaced := min(t.faults.Unplaced, countFunc(t.unready, func(p *snapshot.Pod) bool { return p.Unschedulable != "" }))
		t.best, t.step, t.createFailure = min(t.best, max(0, owner.Replicas-unplaced)), owner.Step, owner.CreateFailure
	} else if w.Watched() || !v.awaitsOperator(w, t) {
		// The controller is gone, or is an operator's whose size only its pods tell.
		t.best = min(t.best, t.live()+len(t.going))
	}
	v.tallies[w] = t
	return t
}

// beforeAsking is the tally as it would be had a pod that is still there not been asked to go.
func (t tally) beforeAsking(p *snapshot.Pod) *tally {
	t.going = slices.DeleteFunc(slices.Clone(t.going), func(other *snapshot.Pod) bool { return other == p })
	switch {
	case !p.Serving():
		t.unreadyOnOld++
	case p.Surged:
		t.surged++
	default:
		t.ready++
	}
	return &t
}

// noteAsked counts a pod that the decision has asked to go.
func (t *tally) noteAsked(p *snapshot.Pod) {
	t.going = append(t.going, p)
	switch {
	case !p.Serving():
		t.unreadyOnOld--
	case p.Surged:
		t.surged--
	default:
		t.ready--
		t.asked++
	}
}

// down reports whether the workload has lost a pod, and not merely been asked for one.
func (t *tally) down() bool { return t.ready+t.asked < t.best }

func (t *tally) isAllDown() bool { return t.best > 0 && t.ready+len(t.settling)+t.surged+t.asked == 0 }

func (t *tally) live() int { return t.ready + len(t.settling) + len(t.unready) }

// awaitsReplacement reports whether the workload is short of a pod that was moved
// since began. A pod that has been failing since long before is not one.
func (t *tally) awaitsReplacement(began time.Time) bool {
	recent := func(p *snapshot.Pod) bool { return p.CreationTimestamp.After(began.Add(-clockSlack)) }
	return t.ready < t.best && (t.live() < t.best || len(t.settling) > 0 || slices.ContainsFunc(t.unready, recent))
}

// awaitsStart reports whether a pod that is not Ready may be a replacement.
func (t *tally) awaitsStart() bool { return t.ready < t.best && len(t.unready) > t.unreadyOnOld }

// unscheduled returns a pod that has no node yet, or nil.
func (t *tally) unscheduled() *snapshot.Pod {
	if i := slices.IndexFunc(t.unready, func(p *snapshot.Pod) bool { return p.NodeName == "" }); i >= 0 {
		return t.unready[i]
	}
	return nil
}

// shortfall says what the workload is waiting for.
func (t *tally) shortfall() string {
	text := fmt.Sprintf("%d of %d pods are Ready", min(t.ready+len(t.settling)+t.surged, t.best), t.best)
	if t.surged > 0 {
		text += ", counting " + report.Count(t.surged, "old pod") + " that a surge keeps"
	}
	if len(t.unready) == 0 {
		if len(t.settling) > 0 {
			return text + ", but not yet for " + t.awaited
		}
		if t.createFailure != "" {
			return text + ", and no replacement can be made: " + t.createFailure
		}
		return text + ", and no replacement has appeared"
	}
	newest := slices.MaxFunc(t.unready, func(a, b *snapshot.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if newest.Unschedulable != "" {
		return fmt.Sprintf("%s; %s has not been scheduled (%s)", text, newest.Name, newest.Unschedulable)
	}
	if newest.NodeName == "" {
		return fmt.Sprintf("%s; %s has not been scheduled", text, newest.Name)
	}
	if newest.WhyUnready != "" {
		return fmt.Sprintf("%s; %s on %s is not: %s", text, newest.Name, newest.NodeName, newest.WhyUnready)
	}
	return fmt.Sprintf("%s; %s on %s is not", text, newest.Name, newest.NodeName)
}

// tallyFor is the tally by which to judge a request about a pod. A repeat is not charged for the first request.
func (v *view) tallyFor(p *snapshot.Pod) *tally {
	t := v.tally(p.Workload)
	if v.memory.mayGo(p) {
		return t.beforeAsking(p)
	}
	return t
}
