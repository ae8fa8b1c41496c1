package sim

import (
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// record is what the judge keeps of a workload.
type record struct {
	// owed is how many Ready pods it lacks by a roll's doing, since owedSince.
	owed      int
	owedSince time.Time
	// fewest is the fewest Ready that it has had, and moves how many of its pods the product has taken.
	fewest, moves int
	movedBy       *Stack
	// moverOf is the stack that last took the pod of each slot.
	moverOf map[int]*Stack
	// ailedBefore is true if its pods were crashing already when this roll first moved one.
	ailedBefore bool
	// lame is how many were down when this roll first moved one, and still are.
	lame int
	// homeless is how many of its pods had no node to begin with.
	homeless int
	// movedAt is when the last was, and settledAt when a roll that moved some last ended.
	movedAt, settledAt time.Time
	// crashedAt is when a pod last crashed, and unluckyAt when one last lost its node or its user changed it.
	crashedAt, unluckyAt time.Time
}

func (j *judge) begin(wl *Workload) {
	wl.fewest, wl.homeless = count(wl.pods, (*pod).ready), count(wl.pods, func(p *pod) bool { return p.node == nil && p.slot >= wl.Broken })
}

// strength is how many of its pods can be Ready at once.
func (wl *Workload) strength() int { return max(0, wl.Replicas-wl.Broken-wl.homeless) }

// counts is true of a Ready pod, unless it is one that served nobody before the roll and is only Ready for a moment.
func (p *pod) counts() bool { return p.ready() && p.slot >= p.workload.Broken }

// isAiling is true of a pod that has a node, and is down for another reason than that it is starting.
func (p *pod) isAiling() bool {
	return !p.up && (p.hasCrashed() || p.node != nil && time.Since(p.CreationTimestamp.Time) > 5*time.Minute)
}

// isDownUnmoved is for a pod with an owner of its own. To the product that is a workload, for which only the stack that moved it answers.
func (p *pod) isDownUnmoved() bool {
	wl := p.workload
	return wl.OwnerEach && !p.ready() && wl.moverOf[p.slot] != wl.movedBy
}

func (wl *Workload) replaced() bool { return wl.Kind != DaemonSet && wl.Kind != Job && wl.Kind != Bare }

// excused reports whether a workload may be short by no stack's doing.
func (j *judge) excused(wl *Workload) bool { return j.doomed || time.Since(wl.unluckyAt) < recovery }

func (j *judge) lookAtWorkload(wl *Workload) {
	ready := count(wl.pods, (*pod).counts)
	wl.lame = max(0, min(wl.lame, wl.strength()-ready))
	wl.fewest, wl.owed = min(wl.fewest, ready), max(0, min(wl.owed, wl.strength()-wl.lame-ready-count(wl.pods, (*pod).isDownUnmoved)))
	if wl.Kind == Deployment {
		j.lookAtDeployment(wl)
	}
	if !j.lastAccident.IsZero() && (j.noCapacity || j.neverJoin) {
		j.lastAccident = time.Now() // no node takes the lost one's place yet
	}
	if wl.balancer == nil || j.excused(wl) || time.Since(j.lastAccident) < recovery || !wl.crashedAt.IsZero() {
		return
	}
	if why := wl.balancer.failure(); why != "" {
		j.fault(RequestsLost, "the load balancer of %s, by %s: %s", wl, wl.balancer.Route, why)
	}
}

func (j *judge) lookAtDeployment(wl *Workload) {
	if (wl.Recreate || wl.NoSurge) && count(wl.pods, (*pod).active) > wl.Replicas && !j.excused(wl) {
		j.fault(RanTwice, "%s runs more than its %d pods, which its strategy forbids", wl, wl.Replicas)
	}
	for _, p := range wl.pods {
		if len(p.OwnerReferences) == 0 && p.active() {
			j.fault(Ownerless, "%s has no owner, so a clean-up policy would delete it, and its Deployment's end would not", p)
		}
	}
}

// lost notes that a workload is about to lose a pod by a roll's doing, and holds it to its floor.
func (j *judge) lost(p *pod) {
	wl := p.workload
	justRecovered := p.hasCrashed() && time.Since(p.readySince) < lag
	if wl.Follows != nil {
		if leader := wl.Follows.inSlot(p.slot); leader == nil || !leader.ready() {
			return // it serves nobody without its leader
		}
	}
	if !p.counts() || justRecovered || !p.node.alive || !wl.replaced() {
		return
	}
	left := count(wl.pods, (*pod).counts) - 1
	if wl.owed == 0 {
		wl.owedSince = time.Now()
	}
	wl.owed = max(0, min(wl.owed+1, wl.strength()-wl.lame-left))
	forced := p.node.group != nil && settingsOf(p.node.group.component).givesUpFloors()
	spare := wl.spare()
	if j.excused(wl) || wl.ailedBefore && wl.Broken == 0 { // a pod that was down comes back, and cannot be told from a replacement
		spare++
	}
	if wl.owed > spare && !forced && !j.doomed && time.Since(wl.crashedAt) > lag {
		j.fault(BelowFloor, "%s falls to %d of %d Ready pods, and can spare %d", wl, left, wl.strength(), wl.spare())
	}
}

func (c *Component) givesUpFloors() bool { return c.Drain["force"] != nil || c.Drain["skip"] != nil }

// spare is how many pods a workload may lack: what its budget allows, or else a step.
func (wl *Workload) spare() int {
	spare := max(1, wl.Step)
	switch {
	case wl.MinAvailable > 0:
		spare = wl.strength() - wl.MinAvailable
	case wl.MaxUnavailable > 0:
		spare = wl.MaxUnavailable
	}
	return max(0, spare)
}

// crashed makes the roll answer for a pod that fails on the nodes that it was moved to.
func (j *judge) crashed(p *pod) {
	wl := p.workload
	if wl.crashedAt = time.Now(); p.counts() && wl.movedAt.After(wl.settledAt) && wl.replaced() {
		if wl.owed == 0 {
			wl.owedSince = time.Now()
		}
		wl.owed++
	}
}

func (j *judge) surged(p *pod, r *Run) {
	j.note("surges %s", p)
	j.moveBegins(p, r)
}

// taken judges an eviction or a deletion that is about to take effect.
func (j *judge) taken(p *pod, r *Run) {
	wl := p.workload
	if p.node == nil || p.finished() {
		return
	}
	if wl.Kind != Deployment || p.inReplicaSet() {
		j.moveBegins(p, r)
	}
	if wl.movedBy != r.stack {
		wl.settleLateFailure()
	}
	if wl.moves++; !wl.movedAt.After(wl.settledAt) {
		wl.ailedBefore = time.Since(wl.crashedAt) < recovery
		wl.lame = count(wl.pods, func(other *pod) bool { return other != p && other.slot >= wl.Broken && other.isAiling() })
	}
	if wl.moverOf == nil {
		wl.moverOf = map[int]*Stack{}
	}
	wl.movedBy, wl.moverOf[p.slot], wl.movedAt = r.stack, r.stack, time.Now()
	strayed := wl.ToleratesAll && !p.up && !p.hasCrashed() // it has only just landed there, so no soak is about it
	if g := p.node.group; g != nil && !r.goingBack && !strayed {
		g.lastMove, p.node.instance.movedAt = time.Now(), time.Now()
	}
	if p.node.group != nil && p.node.alive {
		j.judgeLoss(p, settingsOf(p.node.group.component))
	}
	j.lost(p)
}

// judgeLoss asks whether a pod may be taken at all.
func (j *judge) judgeLoss(p *pod, c *Component) {
	wl := p.workload
	globs, _ := c.Drain["evictHeldPods"].([]string)
	accepted := slices.ContainsFunc(globs, func(glob string) bool { return must(path.Match(glob, wl.Namespace+"/"+wl.Name)) })
	v := wl.volumes[p.slot]
	switch {
	case c.Drain["force"] != nil:
	case wl.Kind == Bare && c.Drain["evictBarePods"] == nil:
		j.fault(CannotComeBack, "%s has no controller", p)
	case j.isRestricted(wl.Namespace) && p.ready():
		j.fault(CannotComeBack, "Pod Security will refuse the replacement of %s", p)
	case accepted:
	case v != nil && (wl.Local || v.claim.DeletionTimestamp != nil), wl.HostPath == "/data" && p.node.image == c.firstImage():
		j.fault(CannotComeBack, "%s loses its data", p)
	case wl.Kind == Job && p.up:
		j.fault(ProtectedPod, "%s had yet to finish its work", p)
	case wl.Annotations["karpenter.sh/do-not-disrupt"] == "true" && p.up:
		j.fault(ProtectedPod, "%s asks not to be disturbed", p)
	case wl.Webhook && p.ready() && count(wl.pods, (*pod).ready) == 1:
		j.fault(CannotComeBack, "%s is the last pod of the webhook that must admit its replacement", p)
	}
	canSurge := wl.Kind == Deployment && !wl.Recreate && !wl.NoSurge && !wl.Volume && !wl.RefusesSurge && c.Drain["surge"] != false
	if canSurge && !accepted && wl.strength() == 1 && p.counts() && count(wl.pods, (*pod).ready) == 1 && time.Since(wl.crashedAt) > lag && !j.doomed {
		j.fault(NeedlessGap, "%s was the only Ready pod of %s, which can surge", p, wl)
	}
}

func (c *Component) firstImage() int { return c.stack.runs[0].declares(c.self).Image }

// moveBegins judges the first request about a pod. The way back answers to no gate, window or pause.
func (j *judge) moveBegins(p *pod, r *Run) {
	if p.node == nil || p.node.group == nil || !p.ready() || r.goingBack {
		return
	}
	g := p.node.group
	c, groups := settingsOf(g.component), j.groupsOf(g.component)
	if len(groups) == 0 || g != groups[0] || g.component.stack != r.stack {
		return
	}
	newest, declared := groups[len(groups)-1], r.declares(g.component) != nil
	reverts := len(groups) > 2 && newest.image == g.image
	before := time.Now().Add(-lag)
	switch {
	case c.asked == "hold" && c.askedAt.Before(before):
		j.fault(UnderHold, "%s moves, %s after the hold was set", p, time.Since(c.askedAt).Round(time.Second))
	case !j.hookHasPassed(r, c, "beforeRoll", "") || !j.hookHasPassed(r, c, "beforeNode", p.node.Name):
		j.fault(PastHook, "%s moves, and a hook has not passed", p)
	case !declared:
		j.judgeRemoval(p, r)
	case reverts:
	case c.Drain["gates"] != nil && !j.alarmSince.IsZero() && j.alarmSince.Before(before):
		j.fault(PastGate, "%s moves, and the alarm has fired for %s", p, time.Since(j.alarmSince).Round(time.Second))
	case !c.Window.isOpen(time.Now()) && !c.Window.isOpen(before):
		j.fault(OutsideWindow, "%s moves outside drain.windows", p)
	}
	if g.isKept() {
		return
	}
	if declared && newest != g && c.Drain["maxExtraNodes"] != 0 && j.lastAccident.IsZero() && !slices.ContainsFunc(newest.instances, (*instance).isReady) {
		j.fault(UnhealthySuccessor, "%s moves, and %s has no Ready node", p, newest)
	}
	if declared && c.Drain["maxExtraNodes"] != 0 && !p.node.sick && slices.Contains(j.sickImages, newest.image) {
		j.fault(UnhealthySuccessor, "%s moves, and the nodes of %s have NetworkingReady=False", p, newest)
	}
}

func (i *instance) isReady() bool { return i.node != nil && i.node.condition() == corev1.ConditionTrue }

// judgeRemoval keeps the pods of a component that is removed from going past the canary of one that it came after.
func (j *judge) judgeRemoval(p *pod, r *Run) {
	if earlier := r.declares(settingsOf(p.node.group.component).DependsOn); earlier != nil && earlier.Drain["pauseAfter"] != nil {
		if groups := j.groupsOf(earlier.self); len(groups) == 2 && !groups[0].isKept() && groups[0].image != groups[1].image && groups[0].outlastsCanary() {
			j.fault(PastPause, "%s moves, although %s is paused at its canary", p, earlier.Name)
		}
	}
}

// outlastsCanary is false of a group whose one node is its canary.
func (g *group) outlastsCanary() bool {
	return g.launched > 1 && slices.ContainsFunc(g.instances, (*instance).isBusy)
}

func (i *instance) isBusy() bool {
	return i.node != nil && slices.ContainsFunc(i.node.pods, (*pod).movable)
}
