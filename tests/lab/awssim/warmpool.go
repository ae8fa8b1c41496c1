package awssim

import "cmp"

// A warmPool holds instances that are no nodes. Each keeps the template that it was made from.
type warmPool struct {
	settings  parameters
	instances []*instance
}

// take returns nil if there is no pool, or nothing in it.
func (p *warmPool) take() *instance {
	if p == nil || len(p.instances) == 0 {
		return nil
	}
	first := p.instances[0]
	p.instances = p.instances[1:]
	return first
}

func (c *Cluster) fillWarmPool(g *group) {
	p := g.warmPool
	if p == nil {
		return
	}
	prepared := p.settings.number("MaxGroupPreparedCapacity", g.Scaling.Max)
	size := max(prepared-g.Scaling.Desired, p.settings.number("MinSize", 0))
	for zones := g.zones(c.Region); len(p.instances) < size && g.runs(launchProcess); {
		i := c.newInstance(g)
		i.State, i.Zone = "Warmed:"+p.settings["PoolState"], zones[len(p.instances)%len(zones)]
		p.instances = append(p.instances, i)
	}
	p.instances = p.instances[:min(size, len(p.instances))]
}

func (c *Cluster) putWarmPool(r *request, g *group) (any, error) {
	if g.warmPool == nil {
		g.warmPool = &warmPool{}
	}
	in := r.parameters()
	in["PoolState"], in["MinSize"] = cmp.Or(in["PoolState"], "Stopped"), cmp.Or(in["MinSize"], "0")
	if in["MaxGroupPreparedCapacity"] == "-1" {
		in.remove("MaxGroupPreparedCapacity")
	}
	g.warmPool.settings = in
	c.fillWarmPool(g)
	return r.answer()
}

func (c *Cluster) describeWarmPool(r *request, g *group) (any, error) {
	if g.warmPool == nil {
		return r.answer(element("Instances"))
	}
	var members []xmlText
	for _, i := range g.warmPool.instances {
		members = append(members, i.describe())
	}
	return r.answer(g.warmPool.configuration(), element("Instances", members...))
}

func (c *Cluster) deleteWarmPool(r *request, g *group) (any, error) {
	if g.warmPool == nil {
		return nil, invalidQuery("No warm pool found for the Auto Scaling group %s", g.ASG.Name)
	}
	g.warmPool = nil
	return r.answer()
}

func (p *warmPool) configuration() xmlText {
	return element("WarmPoolConfiguration", p.settings.xml()...)
}

// summary is the pool's part of its group's description.
func (p *warmPool) summary() []xmlText {
	if p == nil {
		return nil
	}
	return []xmlText{p.configuration(), text("WarmPoolSize", len(p.instances))}
}
