package awssim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	// shutdown is how long an instance with no hook is Terminating.
	shutdown = 200 * time.Millisecond
	// nodeLinger is how long a Node outlives its instance.
	nodeLinger = 500 * time.Millisecond
)

// instance is an Instance with what only the simulator knows.
type instance struct {
	Instance
	template    TemplateVersion
	inServiceAt time.Time
	// starting is set while it boots or joins. givenUp keeps it from joining late.
	starting, joined, givenUp bool
	// leaving is set once it no longer counts towards the desired size, and gone once its Node is deleted.
	leaving, gone bool
	// outdated awaits an instance refresh, and unregistered was launched while AddToLoadBalancer was suspended.
	outdated, unregistered bool
	// deregistered holds the balancers that a client has taken it out of.
	deregistered map[balancer]bool
	// unhealthy is Auto Scaling's mark, which it never takes back by itself.
	unhealthy bool
	// sickness is the fault that fails its load balancers' health checks until it is healed.
	sickness *fault
}

func (i *instance) units() int     { return max(i.Weight, 1) }
func (i *instance) counts() bool   { return !i.leaving }
func (i *instance) exists() bool   { return i.State != terminated }
func (i *instance) inMotion() bool { return i.starting || i.leaving && !i.gone }

func (i *instance) isTerminating() bool {
	return i.State == Terminating || i.State == TerminatingWait || i.State == terminated
}

func (a *AWS) newInstanceID() string {
	a.instanceIDs++
	return fmt.Sprintf("i-%017x", a.instanceIDs)
}

// launch adds an instance, which start has to bring into service.
func (c *Cluster) launch(g *group) *instance {
	i := g.warmPool.take()
	if i == nil {
		i = c.newInstance(g)
	}
	i.State, i.Zone = Pending, c.emptiestZone(g)
	i.Protected = g.settings["NewInstancesProtectedFromScaleIn"] == "true"
	i.unregistered, i.sickness = !g.runs(balancerProcess), c.fault(UnhealthyTargets, g)
	g.instances = append(g.instances, i)
	c.count(+1)
	return i
}

func (c *Cluster) newInstance(g *group) *instance {
	i := &instance{Instance: Instance{ID: c.aws.newInstanceID()}, deregistered: map[balancer]bool{}}
	if g.SelfManaged {
		c.equip(g, i)
		return i
	}
	if g.LaunchTemplate != nil {
		i.Template = *g.LaunchTemplate
	}
	i.template, i.Type = g.template, g.template.InstanceType
	if i.Type == "" {
		i.Type = g.InstanceTypes[0]
	}
	return i
}

// start brings instances into service in the background, and has them join unless a fault forbids it.
func (c *Cluster) start(g *group, instances []*instance) {
	if c.delays == nil {
		c.boot(g, instances, 0)
		return
	}
	for _, i := range instances {
		c.boot(g, []*instance{i}, c.delays.Launch())
	}
}

func (c *Cluster) boot(g *group, instances []*instance, delay time.Duration) {
	if len(instances) == 0 {
		return
	}
	nodes, names, hook := map[string]*corev1.Node{}, []string{}, time.Duration(0)
	for _, i := range instances {
		i.starting = true
		if i.State == Pending && g.hasHook(launching) {
			i.State, hook = PendingWait, c.TerminationHook
		}
		if c.fault(NeverJoin, g) == nil {
			node := c.newGroupNode(g, i)
			i.Node, i.joined = node.Name, true
			nodes[node.Name], names = node, append(names, node.Name)
		}
	}
	go func() {
		c.sleep(delay)
		c.each(names, func(name string) error { return c.register(nodes[name]) })
		c.sleep(hook)
		c.change(func() {
			for _, i := range instances {
				i.starting = false
				if i.State == Pending || i.State == PendingWait {
					i.State, i.inServiceAt = InService, time.Now()
				}
			}
		})
	}()
}

// terminate begins the end of those instances whose end has not begun. It runs under the lock.
func (c *Cluster) terminate(g *group, victims []*instance, cause Cause) {
	victims = slices.DeleteFunc(slices.Clone(victims), (*instance).isTerminating)
	if len(victims) == 0 {
		return
	}
	end := c.endingOf(g, cause)
	pods := c.podsByNode()
	for _, i := range victims {
		i.State, i.leaving = end.state, true
		c.terminations = append(c.terminations, Termination{time.Now(), g.Name, i.Instance, cause, pods[i.Node]})
	}
	if c.delays == nil || cause != Requested {
		go c.shutDown(g, victims, end)
		return
	}
	for _, i := range victims {
		end.hold = c.delays.End()
		go c.shutDown(g, []*instance{i}, end)
	}
}

// An ending is how an instance goes.
type ending struct {
	state string
	// drains is EKS's attempt to evict the pods. The instance stays for it, and for hold at least.
	drains       bool
	hold, linger time.Duration
}

func (c *Cluster) endingOf(g *group, cause Cause) ending {
	switch {
	case cause == Vanished || cause == Drained:
		return ending{state: Terminating}
	case !g.SelfManaged && cause == GroupDeleted:
		return ending{state: TerminatingWait, drains: true}
	case !g.SelfManaged || g.hasHook(terminating) && cause != GroupDeleted:
		return ending{state: TerminatingWait, drains: !g.SelfManaged, hold: c.TerminationHook, linger: nodeLinger}
	}
	return ending{state: Terminating, hold: shutdown, linger: nodeLinger}
}

func (c *Cluster) shutDown(g *group, victims []*instance, end ending) {
	ctx, holdEnds := c.aws.ctx, time.Now().Add(end.hold)
	c.awaitNone(victims, func(i *instance) bool { return i.starting })
	nodes := c.nodesOf(victims)
	if end.drains {
		c.drain(nodes)
	}
	c.sleep(time.Until(holdEnds))
	c.awaitNone(victims, func(*instance) bool { return c.holdsTerminations })
	c.change(func() {
		for _, i := range victims {
			i.State = terminated
		}
		c.count(-len(victims))
	})
	if end.linger > 0 {
		c.each(nodes, func(name string) error { return kube.SetNodeReadiness(ctx, c.Client, name, corev1.ConditionUnknown) })
		c.sleep(end.linger)
	}
	c.each(nodes, c.deleteNode)
	c.change(func() {
		for _, i := range victims {
			i.gone = true
		}
		g.instances = g.instancesWhere(func(i *instance) bool { return !i.gone })
	})
}

// retire drains instances that are leaving before it terminates them, and returns when they are gone.
func (c *Cluster) retire(g *group, victims []*instance) {
	c.awaitNone(victims, func(i *instance) bool { return i.starting })
	c.drain(c.nodesOf(victims))
	c.aws.locked(func() { c.terminate(g, victims, Drained) })
	c.settle(victims)
}

func (c *Cluster) nodesOf(instances []*instance) (nodes []string) {
	c.aws.locked(func() {
		for _, i := range instances {
			if i.joined {
				nodes = append(nodes, i.Node)
			}
		}
	})
	return nodes
}

// settle waits until each instance is in service or gone.
func (c *Cluster) settle(instances []*instance) { c.awaitNone(instances, (*instance).inMotion) }

func (c *Cluster) awaitNone(instances []*instance, busy func(*instance) bool) {
	c.aws.locked(func() {
		for slices.ContainsFunc(instances, busy) && c.aws.ctx.Err() == nil {
			c.changed.Wait()
		}
	})
}

// change runs f under the lock, and wakes whoever waits for a change.
func (c *Cluster) change(f func()) {
	c.aws.locked(func() {
		f()
		c.changed.Broadcast()
	})
}

func (c *Cluster) sleep(d time.Duration) {
	select {
	case <-c.aws.ctx.Done():
	case <-time.After(d):
	}
}
