package sim

import (
	"fmt"
	"slices"
	"time"
)

var zones = []string{"us-west-2a", "us-west-2b", "us-west-2c"}

// account is the AWS half of a World.
type account struct {
	groups     []*group
	balancers  []*Balancer
	awsBackAt  time.Time
	awsExpired bool
	// denied names the calls that IAM refuses.
	denied map[string]bool
	// alarmSince is zero while the one alarm is OK.
	alarmSince time.Time
	// alarmLacksData puts it in INSUFFICIENT_DATA.
	alarmLacksData bool
	// neverJoin and noCapacity befall the instances that are launched while they are set.
	neverJoin, noCapacity bool
	limits                Limits
	autoscaler
}

// A group is an Auto Scaling group, by itself or behind a managed node group.
type group struct {
	name      string
	component *Component
	// generation counts the component's groups, from 1.
	generation int
	created    time.Time
	// spared are the instances that had failed to join when a shrink last ended a working node.
	spared     []*instance
	image      int
	role, pool string
	// managed is nil for a self-managed group.
	managed *nodegroup

	min, desired, max int
	tags              map[string]string
	suspended         []string
	attachments       []string
	instances         []*instance
	deleting          bool
	// launched counts the instances that it has ever had.
	launched int
	// rebalanceAt is zero while the zones are even. unbalanced is true if a stack's doing has made them uneven.
	rebalanceAt time.Time
	unbalanced  bool
	// grownAt is when an autoscaler last grew it, and outgrownAt when a request undid that which was on its way by then.
	grownAt, outgrownAt time.Time
	// lastMove is when the product last took a pod off it.
	lastMove time.Time
}

func (g *group) isOutgrown() bool { return time.Since(g.outgrownAt) < recovery }

func (g *group) String() string { return fmt.Sprintf("%s #%d", g.component.Name, g.generation) }

func (g *group) describe() string {
	kind := map[bool]string{true: "managed", false: "self-managed"}[g.managed != nil]
	return fmt.Sprintf("%s, %s, with %d nodes", g, kind, g.desired)
}

func (g *group) does(process string) bool { return !slices.Contains(g.suspended, process) }

// running are the instances that are not being terminated.
func (g *group) running() []*instance {
	return filter(g.instances, func(i *instance) bool { return !i.ending() })
}

type instance struct {
	id, zone string
	group    *group
	// state is its lifecycle state.
	state string
	node  *node
	// neverJoins is true until someone mends it.
	neverJoins, off bool
	// movedAt is when the product last took a pod off it.
	movedAt time.Time
}

const inService, terminating = "InService", "Terminating:Wait"

func (i *instance) ending() bool { return i.state == terminating }

func (i *instance) String() string {
	if i.node == nil {
		return fmt.Sprintf("%s (%s), which is no node", i.id, i.group)
	}
	return i.node.String()
}

// reconcileGroup is Auto Scaling: it launches in the emptiest zone, scales in from the fullest, and evens the zones out.
func (w *World) reconcileGroup(g *group) {
	running := g.running()
	canLaunch := g.does("Launch") && w.hasRoomForAnInstance()
	switch {
	case len(running) < g.desired && canLaunch:
		w.launch(g)
	case len(running) > g.desired && g.desired == 0:
		w.terminate(running[0], "its group is emptied", true)
	case len(running) > g.desired && !slices.ContainsFunc(running, (*instance).starting):
		w.terminate(g.victim(), "Auto Scaling scales in", !g.isOutgrown() && (g.rebalanceAt.IsZero() || g.unbalanced))
	case len(running) > g.desired && g.rebalanceAt.IsZero():
		w.terminate(g.victim(), "Auto Scaling scales in", !g.isOutgrown())
	case len(running) > g.desired:
	case !g.isUneven():
		g.rebalanceAt, g.unbalanced = time.Time{}, false
	case !g.does("AZRebalance") || !canLaunch:
		g.rebalanceAt = time.Time{}
	case g.rebalanceAt.IsZero():
		g.rebalanceAt = time.Now().Add(w.takes(rebalanceDelay, g.name))
		w.wakeAt(g.rebalanceAt)
	case w.due(g.rebalanceAt):
		w.note("AZRebalance evens out %s", g)
		w.launch(g)
	}
	if g.managed != nil {
		w.reconcileNodegroup(g)
	}
}

func (i *instance) starting() bool { return i.state == "Pending" }

func (g *group) inZone(zone string) int {
	return count(g.instances, func(i *instance) bool { return i.zone == zone && !i.ending() })
}

func (g *group) byZone(a, b string) int { return g.inZone(a) - g.inZone(b) }

func (g *group) isUneven() bool {
	return g.inZone(slices.MaxFunc(zones, g.byZone))-g.inZone(slices.MinFunc(zones, g.byZone)) > 1
}

// victim is the busiest instance of the fullest zone. AWS knows nothing of pods, so it may well be that one.
func (g *group) victim() *instance {
	busy := func(i *instance) int {
		if i.node == nil {
			return 0
		}
		return len(i.node.pods)
	}
	return slices.MaxFunc(g.running(), func(a, b *instance) int { return 1000*g.byZone(a.zone, b.zone) + busy(a) - busy(b) })
}

func (w *World) launch(g *group) {
	first := int(w.chance(g.name, 0) % uint64(len(zones)))
	i := &instance{id: w.name("i-"), zone: slices.MinFunc(slices.Concat(zones[first:], zones[:first]), g.byZone), group: g, state: "Pending"}
	g.instances, i.neverJoins = append(g.instances, i), w.neverJoin
	g.launched++
	w.judge.launched(g)
	w.stir()
	w.after(w.takes(instanceLaunch, i.id), func() {
		if !i.ending() {
			i.state = inService
			w.attachInstance(i)
			w.bootstrap(i)
			w.stir()
		}
	})
}

func (w *World) bootstrap(i *instance) {
	w.after(w.takes(nodeJoin, i.id), func() {
		if !i.ending() && !i.neverJoins && i.node == nil {
			w.join(i)
		}
	})
}

// terminate takes an instance out of its group's load balancers, waits for those and for EKS's hook, and shuts it down.
// judged is true when a stack has brought that about.
func (w *World) terminate(i *instance, why string, judged bool) {
	if !i.group.deleting {
		w.note("%s: %s ends", why, i)
	}
	if judged {
		w.judge.ending(i, why)
	} else {
		w.judge.accident(i)
	}
	i.state = terminating
	wait := w.detachInstance(i)
	if i.group.managed != nil {
		wait = max(wait, w.takes(terminationHook, i.id))
	}
	w.stir()
	w.after(wait, func() {
		if judged {
			w.judge.shuttingDown(i)
		}
		w.shutDown(i)
	})
}

func (w *World) shutDown(i *instance) {
	if i.off {
		return
	}
	if i.off = true; i.node != nil {
		w.powerOff(i.node)
	}
	w.stir()
	w.after(w.takes(instanceShutdown, i.id), func() {
		i.group.instances = without(i.group.instances, i)
		w.stir()
	})
}

// Reclaim ends one of a component's nodes with no warning. Auto Scaling replaces it once it notices.
func (w *World) Reclaim(c *Component) {
	w.do(func() {
		nodes := filter(w.nodes, func(n *node) bool { return n.group != nil && n.group.component == c && n.alive && !n.instance.ending() })
		if len(nodes) > 0 {
			w.reclaim(nodes[w.chance("reclaim", 0)%uint64(len(nodes))].instance)
		}
	})
}

func (w *World) reclaim(i *instance) {
	w.tell("EC2 reclaims %s", i)
	w.judge.accident(i)
	i.state = terminating
	w.detachInstance(i)
	w.shutDown(i)
}

// NeverJoin has the instances that are launched from now on fail to become nodes. false mends them.
func (w *World) NeverJoin(broken bool) {
	w.do(func() {
		if w.neverJoin = broken; broken {
			w.tell("new instances fail to join the cluster")
			return
		}
		for _, g := range w.groups {
			for _, i := range filter(g.instances, func(i *instance) bool { return i.neverJoins }) {
				i.neverJoins = false
				w.bootstrap(i)
			}
		}
	})
}

// NoCapacity has EC2 launch nothing, or launch again.
func (w *World) NoCapacity(broken bool) {
	w.do(func() {
		w.judge.look()
		if w.noCapacity = broken; broken {
			w.tell("EC2 has no capacity")
		}
		w.stir()
	})
}

// Alarm puts the alarm that gates name into ALARM, or back to OK.
func (w *World) Alarm(firing bool) {
	w.do(func() {
		if firing && w.alarmSince.IsZero() {
			w.tell("the alarm fires")
			w.alarmSince = time.Now()
		} else if !firing && !w.alarmSince.IsZero() {
			w.tell("the alarm clears")
			w.alarmSince = time.Time{}
		}
	})
}

// resize is a change of a group's sizes. A negative one stays, but the desired size is kept within the bounds.
func (w *World) resize(g *group, least, desired, most int) error {
	given := func(size, otherwise int) int {
		if size < 0 {
			return otherwise
		}
		return size
	}
	least, most = given(least, g.min), given(most, g.max)
	desired = given(desired, min(max(g.desired, least), most))
	if desired < least || desired > most {
		return apiError("ValidationError", fmt.Sprintf("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most))
	}
	if desired != g.desired {
		w.note("%s goes from %d to %d instances", g, g.desired, desired)
		g.rebalanceAt = time.Time{}
	}
	g.min, g.desired, g.max = least, desired, most
	w.stir()
	return nil
}

// deleteGroup has a group end all its instances, and go when they have.
func (w *World) deleteGroup(g *group) {
	if g.deleting {
		return
	}
	w.tell("%s is being deleted", g)
	w.judge.deleting(g)
	g.deleting, g.min, g.desired, g.max = true, 0, 0, 0
	w.stir()
	var poll func()
	poll = func() {
		if len(g.instances) > 0 {
			w.after(10*time.Second, poll)
			return
		}
		w.groups = without(w.groups, g)
	}
	if g.managed == nil {
		w.after(time.Second, poll)
	} else {
		g.managed.status = "DELETING"
		w.after(w.takes(groupRemoval, g.name), poll)
	}
}

func (w *World) groupNamed(name string) *group {
	if i := slices.IndexFunc(w.groups, func(g *group) bool { return g.name == name }); i >= 0 {
		return w.groups[i]
	}
	return nil
}

// groupsOf lists a component's groups that are not being deleted, oldest first.
func (w *World) groupsOf(c *Component) []*group {
	return filter(w.groups, func(g *group) bool { return g.component == c && !g.deleting })
}
