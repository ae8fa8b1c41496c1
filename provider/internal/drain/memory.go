package drain

import (
	"maps"
	"math"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
	// probeInterval spaces the evictions sent to a budget that allows none.
	probeInterval = 5 * time.Second
)

// Memory is what the drains of one cluster have done and learnt in this run.
type Memory struct {
	best map[snapshot.Workload]int
	// movedEarlier holds the best of each workload that a drain has moved, and then ended. Its pods may yet fail before the next in a chain.
	movedEarlier map[snapshot.Workload]int
	// movedByOthers holds the workloads in the ledgers of other rolls.
	movedByOthers map[snapshot.Workload]bool
	moves         map[types.UID]*attempt
	marks         map[string]*attempt
	spending      map[types.UID]*spending
	// picked holds the nodes that were given a turn which has not ended.
	picked map[string]bool
	// cordoning holds the nodes that were sent a cordon, which the watch may have yet to show.
	cordoning map[string]bool
	// chosen holds the nodes of a wave that were given up. Those are all cordoned, so that does not tell.
	chosen map[string]bool
	// rescued holds the workloads that have had a pod rescued, and the pools that have lost a member with no turn to record it.
	rescued map[snapshot.Workload]bool
	// firstMove is the snapshot's count of pods seen when a workload's first pod was moved.
	firstMove map[snapshot.Workload]int
	// lastMove is the same for its latest.
	lastMove map[snapshot.Workload]int
	returns  map[snapshot.Workload]int
	// tolerant holds the moved workloads whose pods tolerate the cordon.
	tolerant map[snapshot.Workload]bool
	faults   map[snapshot.Workload]snapshot.Faults
	// residents holds, for each old group, the workloads that were on its nodes when its drain began.
	residents map[string]map[snapshot.Workload]bool
	// emptiedAt is when each node in turn was first seen to have no pod left to move.
	emptiedAt map[string]time.Time
	// endingAt is when each node's instance was last meant to end.
	endingAt map[string]time.Time
	// surgeRefusals says why some workloads cannot surge, and lapsedSurges how often a pod's surge was undone.
	surgeRefusals map[snapshot.Workload]string
	lapsedSurges  map[types.UID]int

	// goingAt is when a workload was last seen to have a pod on its way out.
	goingAt map[snapshot.Workload]time.Time

	// gapAt is when a moved workload was last seen to have no pod that serves.
	gapAt map[snapshot.Workload]time.Time

	// movedOff is the group that a workload's pod was last moved off.
	movedOff map[snapshot.Workload]string

	// began is when each old group's drain did.
	began map[string]time.Time

	// drains is how many are running, and advancedAt when any of them last made progress.
	drains     int
	advancedAt time.Time
	// arrived is the most pods that each workload has had serving on nodes that stay.
	arrived map[snapshot.Workload]int
	// parked holds the nodes in their turn that have no slot, and rejoined the pods that were sent back to their ReplicaSets.
	parked   map[string]bool
	rejoined map[types.UID]bool
	// excluding holds the nodes that were sent an Exclusion, which the watch may have yet to show.
	excluding map[string]bool

	// overruled holds the rules that drain.force has set aside.
	overruled map[override]bool
	// covered holds, for each budget, the workloads that have had a pod moved under it.
	covered map[types.UID]map[snapshot.Workload]bool
	// injectors holds a moved pod of each workload that serves a mutating webhook.
	injectors map[snapshot.Workload]*snapshot.Pod
	// hooked holds each group that a ledger's Hooked has named.
	hooked map[string]bool
	// strayTries counts the pods of each workload that straysAreBack has asked to go.
	strayTries map[snapshot.Workload]int
}

// override is one cause as it applies to one workload, or to one node's volumes.
type override struct {
	cause    report.Cause
	workload string
	node     string
}

// attempt is the latest request about one pod or node.
type attempt struct {
	how        How
	probe      bool
	inFlight   bool
	err        error
	failures   int
	retryAt    time.Time
	answeredAt time.Time
	// version is that of the node, or of the pod's budget, when the request was sent.
	version string
	// declined is true when the pod certainly stays: a budget said no.
	declined bool
}

// spending is what was taken from a budget since the watch last showed it change.
type spending struct {
	version string
	spent   int
	askedAt time.Time
}

// NewMemory returns the memory of a run that has done nothing.
func NewMemory() *Memory {
	return &Memory{
		movedEarlier: map[snapshot.Workload]int{}, gapAt: map[snapshot.Workload]time.Time{}, parked: map[string]bool{}, rejoined: map[types.UID]bool{},
		best: map[snapshot.Workload]int{}, moves: map[types.UID]*attempt{}, marks: map[string]*attempt{},
		spending: map[types.UID]*spending{}, picked: map[string]bool{}, cordoning: map[string]bool{},
		chosen: map[string]bool{}, rescued: map[snapshot.Workload]bool{}, began: map[string]time.Time{},
		firstMove: map[snapshot.Workload]int{}, returns: map[snapshot.Workload]int{}, movedOff: map[snapshot.Workload]string{},
		arrived: map[snapshot.Workload]int{}, excluding: map[string]bool{}, goingAt: map[snapshot.Workload]time.Time{}, overruled: map[override]bool{},
		covered: map[types.UID]map[snapshot.Workload]bool{}, injectors: map[snapshot.Workload]*snapshot.Pod{}, strayTries: map[snapshot.Workload]int{},
		lastMove: map[snapshot.Workload]int{}, tolerant: map[snapshot.Workload]bool{}, faults: map[snapshot.Workload]snapshot.Faults{},
		residents: map[string]map[snapshot.Workload]bool{}, emptiedAt: map[string]time.Time{}, endingAt: map[string]time.Time{},
		surgeRefusals: map[snapshot.Workload]string{}, lapsedSurges: map[types.UID]int{}, hooked: map[string]bool{}, movedByOthers: map[snapshot.Workload]bool{},
	}
}

// Begin is called as a drain starts, and End as it ends. It notes how many Ready pods each workload on
// the old nodes has to begin with, or had in an earlier run: a canary may fail while the roll is paused.
func (m *Memory) Begin(c *snapshot.Cluster, roll Roll, now time.Time) {
	m.drains++
	for _, g := range roll.Old {
		m.began[g.Name] = now
	}
	for _, n := range c.NodesOf(roll.All()...) { // another group's drain may have kept this memory through our rollback
		delete(m.cordoning, n.Name)
		delete(m.picked, n.Name)
		delete(m.excluding, n.Name)
		delete(m.chosen, n.Name)
	}
	d := newDecision(c, m, roll, now)
	bests := map[snapshot.Workload]int{}
	raise := func(recorded map[snapshot.Workload]int) {
		for w, best := range recorded {
			bests[w] = max(bests[w], best)
		}
	}
	d.roll.Ledger.begin(d.view)
	m.learnHooks(d.roll.Ledger)
	raise(d.roll.Ledger.Best)
	if !d.roll.Back && !slices.ContainsFunc(d.old, d.needsTurn) { // it is drained, maybe by an earlier run, and this one will delete it
		maps.Copy(m.movedEarlier, d.roll.Ledger.Best)
	}
	for _, n := range d.old {
		if m.residents[n.Group] == nil {
			m.residents[n.Group] = map[snapshot.Workload]bool{}
		}
		for w, best := range d.bestOf(n) {
			m.residents[n.Group][w], bests[w] = true, max(bests[w], best, d.bestBeforeNewGroup(w))
		}
		raise(n.Best)
	}
	for _, n := range d.new {
		for _, p := range n.Pods {
			if a := m.moves[p.UID]; a != nil && !a.inFlight && (a.how == Surge || a.err != nil) {
				delete(m.moves, p.UID) // it stays after all
			}
		}
	}
	m.Sent(c, d.plan, now)
	for w, best := range bests {
		m.best[w] = max(m.best[w], best)
	}
}

// Learn takes in the floors of another roll's ledger. That roll may have left a workload short, and ended the node that said so.
func (m *Memory) Learn(other *Ledger) {
	for w, best := range other.Best {
		m.best[w], m.movedByOthers[w] = max(m.best[w], best), true
		if faults, known := m.faults[w]; known { // this run may have taken what that roll left Pending for a fault of long standing
			faults.Unplaced = other.Faults[w].Unplaced
			m.faults[w] = faults
		}
	}
	m.LearnCrashes(other)
	m.learnHooks(other)
}

func (m *Memory) learnHooks(l *Ledger) {
	for _, group := range l.Hooked {
		m.hooked[group] = true
	}
}

// LearnCrashes takes in which workloads were crashing already. A pod that another roll has just made has yet to show that.
func (m *Memory) LearnCrashes(l *Ledger) { m.noteCrashes(l.Faults) }

func (m *Memory) noteCrashes(faults map[snapshot.Workload]snapshot.Faults) {
	for w, f := range faults {
		if f.Crashing {
			m.faults[w] = m.faults[w].And(snapshot.Faults{Crashing: true})
		}
	}
}

// End forgets, when the last drain ends, all but those crashes, the floors of what has moved, and the requests that a watch may have yet to show.
func (m *Memory) End() {
	m.drains--
	if m.drains == 0 {
		next := NewMemory()
		next.moves, next.marks, next.spending, next.hooked, next.endingAt = m.moves, m.marks, m.spending, m.hooked, m.endingAt
		next.noteCrashes(m.faults)
		for w := range m.firstMove {
			m.movedEarlier[w] = m.best[w]
		}
		next.movedEarlier, next.best = m.movedEarlier, maps.Clone(m.movedEarlier)
		*m = *next
	}
}

// Sent records that a plan's requests are on their way.
func (m *Memory) Sent(c *snapshot.Cluster, plan Plan, now time.Time) {
	for w, t := range plan.tallies {
		m.best[w] = t.best
		if t.faults != (snapshot.Faults{}) {
			m.faults[w] = t.faults
		}
		if len(t.going) > 0 {
			m.goingAt[w] = now
		}
		if _, moved := m.firstMove[w]; moved && t.isAllDown() {
			m.gapAt[w] = now
		}
		if t.arrived > m.arrived[w] {
			m.arrived[w], m.advancedAt = t.arrived, now
		}
	}
	for _, name := range plan.emptied {
		if _, seen := m.emptiedAt[name]; !seen {
			m.emptiedAt[name] = now
		}
	}
	for _, removal := range plan.Remove {
		m.endingAt[removal.Node] = now
	}
	for _, p := range plan.lapsed {
		m.forgetLapsedSurge(p)
	}
	maps.Copy(m.parked, plan.parked)
	for _, p := range plan.Rejoins {
		m.rejoined[p.UID] = true
	}
	for _, mark := range plan.Marks {
		m.marks[mark.Node] = m.marks[mark.Node].again(mark.version)
		if mark.Cordon != "" {
			m.cordoning[mark.Node] = true
		}
		if mark.Exclusion != nil {
			m.excluding[mark.Node] = true
		}
		if mark.Turn != nil {
			m.picked[mark.Node] = !mark.Turn.Over
		}
		if mark.begins {
			delete(m.parked, mark.Node)
		}
	}
	for _, name := range plan.chosen {
		m.chosen[name] = true
	}
	for _, move := range plan.Moves {
		p := move.Pod
		m.movedOff[p.Workload], m.lastMove[p.Workload] = p.Node.Group, c.PodsSeen
		delete(m.emptiedAt, p.NodeName)
		if p.ToleratesCordon {
			m.tolerant[p.Workload] = true
		}
		if move.Rescues {
			m.rescued[p.Workload] = true
		}
		if (move.Rescues || plan.movesStrays) && move.pool != (snapshot.Workload{}) {
			m.rescued[move.pool] = true
		}
		if len(c.Injectors(p)) > 0 {
			m.injectors[p.Workload] = p
		}
		if m.moves[p.UID] == nil && plan.movesStrays {
			m.strayTries[p.Workload]++
		}
		if m.moves[p.UID] == nil && m.cameBack(p) {
			m.returns[p.Workload]++
		}
		if _, ok := m.firstMove[p.Workload]; !ok {
			m.firstMove[p.Workload] = c.PodsSeen
		}
		var version string
		if len(move.budgets) > 0 {
			b := move.budgets[0]
			version, m.lastMove[b.Pool()] = b.ResourceVersion, c.PodsSeen
			if m.covered[b.UID] == nil {
				m.covered[b.UID] = map[snapshot.Workload]bool{}
			}
			m.covered[b.UID][p.Workload] = true
			m.spending[b.UID] = &spending{version: version, spent: m.spent(b) + move.cost, askedAt: now}
		}
		m.moves[p.UID] = m.moves[p.UID].again(version)
		m.moves[p.UID].how, m.moves[p.UID].probe = move.How, move.probe
	}
}

// Marked records the answer to a node patch.
func (m *Memory) Marked(mark Mark, err error, now time.Time) { m.marks[mark.Node].answered(err, now) }

// Moved records the answer to a move.
func (m *Memory) Moved(move Move, err error, now time.Time) {
	if move.How == Surge && IsDenial(err) {
		delete(m.moves, move.Pod.UID)
		m.surgeRefusals[move.Pod.Workload] = err.Error()
		return
	}
	a := m.moves[move.Pod.UID]
	if a == nil { // another drain of the run has taken the pod back meanwhile
		return
	}
	a.declined = isDecline(err, move)
	if a.declined {
		a.failures = max(a.failures, 5) // the budget's watch tells us when to try sooner
	}
	a.answered(err, now)
	if a.declined && len(move.budgets) > 0 {
		if s := m.spending[move.budgets[0].UID]; s.version == a.version {
			s.spent = math.MaxInt32 // our copy of the budget is out of date
		}
	}
}

// Surged returns the pods that a roll has taken out of their ReplicaSets, or may have, and forgets that. They are to be put back.
func (m *Memory) Surged(c *snapshot.Cluster, roll Roll, except []*snapshot.Pod) (pods []*snapshot.Pod) {
	nodes := roll.OldNodes(c)
	if len(roll.Old) == 0 { // its strays may be on any node
		nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(n *snapshot.Node) bool { return n.Leaving }) // those are another roll's
	}
	for _, n := range nodes {
		for _, p := range n.Pods {
			a := m.moves[p.UID]
			surging := a != nil && a.how == Surge
			if !p.Terminating() && !slices.Contains(except, p) && (surging || p.Surged && !m.accepted(p)) {
				pods = append(pods, p)
				delete(m.moves, p.UID)
			}
		}
	}
	return pods
}

// isDecline reports whether an error is the Eviction API's own no.
func isDecline(err error, move Move) bool {
	return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) || len(move.budgets) > 1 && apierrors.IsInternalError(err)
}

func (m *Memory) spent(b *snapshot.Budget) int {
	if s := m.spending[b.UID]; s != nil && s.version == b.ResourceVersion {
		return s.spent
	}
	return 0
}

// mayGo reports whether the pod may go at any moment. That includes a request
// that failed: it may have arrived, or a webhook may have told an operator to move the pod.
func (m *Memory) mayGo(p *snapshot.Pod) bool {
	a := m.moves[p.UID]
	return a != nil && !a.declined && (a.how != Surge || !p.Surged)
}

func (m *Memory) wasRefused(p *snapshot.Pod) bool {
	a := m.moves[p.UID]
	return a != nil && a.err != nil
}

func (m *Memory) accepted(p *snapshot.Pod) bool {
	a := m.moves[p.UID]
	return a != nil && !a.inFlight && a.err == nil
}

// cameBack reports whether the pod was put on a cordoned node in place of one that we moved.
func (m *Memory) cameBack(p *snapshot.Pod) bool {
	first, moved := m.firstMove[p.Workload]
	return moved && p.Seen > first && p.Seen > p.Node.CordonedAt
}

func (a *attempt) again(version string) *attempt {
	next := &attempt{inFlight: true, version: version}
	if a != nil && a.err != nil {
		next.err, next.failures = a.err, a.failures
	}
	return next
}

func (a *attempt) answered(err error, now time.Time) {
	a.inFlight, a.err, a.answeredAt = false, err, now
	if err == nil {
		return
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	delay := max(firstRetry<<min(a.failures, 8), time.Duration(seconds)*time.Second)
	a.retryAt = now.Add(min(delay, lastRetry))
	a.failures++
}
