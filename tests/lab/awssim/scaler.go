package awssim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The simulator's seconds stand for AWS's minutes.
const (
	scalerTick     = 100 * time.Millisecond
	launchRetry    = time.Second
	rebalanceDelay = time.Second
	// eksLag is how long EKS takes to notice a change that was made on the Auto Scaling group.
	eksLag = 3 * time.Second
)

// runScaler does what Auto Scaling and EKS do by themselves, until the lab closes.
func (c *Cluster) runScaler() {
	ticker := time.NewTicker(scalerTick)
	defer ticker.Stop()
	for {
		select {
		case <-c.aws.ctx.Done():
			return
		case <-ticker.C:
		}
		c.aws.locked(func() {
			for _, g := range c.groups {
				c.reconcile(g)
				if !g.noticeAt.IsZero() && time.Now().After(g.noticeAt) {
					g.notice()
					g.noticeSubnets()
				}
			}
		})
	}
}

// resize changes the sizes on the Auto Scaling group, behind EKS's back.
func (g *group) resize(scaling Scaling) {
	g.Scaling = scaling
	if g.noticeAt.IsZero() {
		g.noticeAt = time.Now().Add(eksLag)
	}
}

func (g *group) notice() { g.noticed, g.noticeAt = g.Scaling, time.Time{} }

// noticeSubnets has EKS object to subnets that were changed behind its back, as users report in containers-roadmap 170.
func (g *group) noticeSubnets() {
	if !g.SelfManaged && g.Status == "ACTIVE" && g.settings["VPCZoneIdentifier"] != strings.Join(g.Subnets, ",") {
		g.Status = "DEGRADED"
		g.Health.Issues = []Issue{{"AutoScalingGroupInvalidConfiguration", "Its subnets are not those that EKS expects.", []string{g.ASG.Name}}}
	}
}

// reconcile takes one step towards the desired size. It runs under the lock, and returns the
// instances that it set in motion.
func (c *Cluster) reconcile(g *group) []*instance {
	if !g.started || g.Status == "DELETING" {
		return nil
	}
	c.checkHealth(g)
	moving := slices.Concat(c.scaleOut(g), c.scaleIn(g))
	if !slices.ContainsFunc(g.instances, (*instance).inMotion) && g.capacity() >= g.Scaling.Desired {
		c.rebalance(g)
		c.refresh(g)
	}
	c.fillWarmPool(g)
	if c.fault(NeverJoin, g) == nil {
		late := g.instancesWhere(func(i *instance) bool { return i.counts() && !i.joined && !i.starting && !i.givenUp })
		c.start(g, late)
		moving = append(moving, late...)
	}
	return moving
}

func (c *Cluster) scaleOut(g *group) (launched []*instance) {
	for missing := g.Scaling.Desired - g.capacity(); missing > 0; {
		if !g.runs(launchProcess) || time.Since(g.shortSince) < launchRetry {
			return nil
		}
		if reason := c.launchRefusal(g); reason != "" {
			c.start(g, launched)
			g.failLaunch(reason)
			return launched
		}
		i := c.launch(g)
		launched, missing = append(launched, i), missing-i.units()
	}
	c.start(g, launched)
	if !g.shortSince.IsZero() && g.Status == "DEGRADED" {
		g.Status, g.Health.Issues = "ACTIVE", nil
	}
	g.shortSince = time.Time{}
	return launched
}

func (c *Cluster) launchRefusal(g *group) string {
	switch {
	case c.aws.isFull():
		return "Could not launch On-Demand Instances. VcpuLimitExceeded - You have requested more vCPU capacity than your current vCPU limit " +
			"allows for the instance bucket that the specified instance type belongs to. Launching EC2 instance failed."
	case c.fault(NoCapacity, g) != nil:
		return "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not have sufficient capacity " +
			"in the Availability Zone you requested. Launching EC2 instance failed."
	}
	return ""
}

func (g *group) failLaunch(reason string) {
	g.shortSince = time.Now()
	g.failedLaunches = append(g.failedLaunches, activity{g.shortSince, reason})
	if !g.SelfManaged && g.Status == "ACTIVE" {
		g.Status, g.Health.Issues = "DEGRADED", []Issue{g.launchFailure()}
	}
}

func (g *group) launchFailure() Issue {
	return Issue{"AsgInstanceLaunchFailures", g.failedLaunches[len(g.failedLaunches)-1].message, []string{g.ASG.Name}}
}

// scaleIn knows nothing of pods, and so may pick any instance of the fullest zone. It picks the worst.
func (c *Cluster) scaleIn(g *group) []*instance {
	if !g.runs(terminateProcess) || slices.ContainsFunc(g.instances, func(i *instance) bool { return i.starting }) {
		return nil
	}
	var pods map[string][]string
	victims := c.pickSurplus(g, func(i *instance) int {
		if pods == nil {
			pods = c.podsByNode()
		}
		return len(pods[i.Node])
	})
	c.terminate(g, victims, ScaledIn)
	return victims
}

// pickSurplus marks as leaving the instances that the group can spare: from the fullest zone, then
// the highest in rank, then the oldest. An instance outside the group's zones goes first.
func (c *Cluster) pickSurplus(g *group, rank func(*instance) int) (victims []*instance) {
	for surplus := g.capacity() - g.Scaling.Desired; surplus > 0; {
		spare := g.instancesWhere(func(i *instance) bool { return i.counts() && !i.Protected && i.units() <= surplus })
		if len(spare) == 0 {
			break
		}
		counts, zones := g.perZone(c.Region), g.zones(c.Region)
		for zone := range counts {
			if !slices.Contains(zones, zone) {
				counts[zone] += len(g.instances)
			}
		}
		victim := slices.MaxFunc(spare, func(a, b *instance) int { return cmp.Or(counts[a.Zone]-counts[b.Zone], rank(a)-rank(b)) })
		victim.leaving = true
		victims, surplus = append(victims, victim), surplus-victim.units()
	}
	return victims
}

// rebalance launches one instance too many in the emptiest zone, after which scaleIn ends one in the fullest.
func (c *Cluster) rebalance(g *group) {
	counts := g.perZone(c.Region)
	fewest := counts[c.emptiestZone(g)]
	crowded := slices.ContainsFunc(g.instances, func(i *instance) bool { return !i.Protected && counts[i.Zone] > fewest+1 })
	switch {
	case !crowded || !g.runs(rebalanceProcess) || !g.runs(launchProcess) || !g.runs(terminateProcess):
		g.unbalancedSince = time.Time{}
	case g.unbalancedSince.IsZero():
		g.unbalancedSince = time.Now()
	case time.Since(g.unbalancedSince) > rebalanceDelay && c.launchRefusal(g) == "":
		g.unbalancedSince = time.Time{}
		c.start(g, []*instance{c.launch(g)})
	}
}

func (c *Cluster) emptiestZone(g *group) string {
	counts := g.perZone(c.Region)
	return slices.MinFunc(g.zones(c.Region), func(a, b string) int { return counts[a] - counts[b] })
}

// refresh ends the next instance of an instance refresh, whatever runs on it.
func (c *Cluster) refresh(g *group) {
	if outdated := g.instancesWhere(func(i *instance) bool { return i.outdated && !i.Protected }); len(outdated) > 0 {
		c.terminate(g, outdated[:1], Refreshed)
	}
}
