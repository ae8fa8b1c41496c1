package awssim

import (
	"slices"
	"time"
)

// checkHealth marks the instances that fail a balancer's check, for good, and replaces them. Each is a process of its own.
func (c *Cluster) checkHealth(g *group) {
	if g.settings["HealthCheckType"] != "ELB" {
		return
	}
	grace := time.Duration(g.settings.number("HealthCheckGracePeriod", 0)) * time.Second
	for _, i := range g.instancesWhere(func(i *instance) bool { return i.State == InService && time.Since(i.inServiceAt) > grace }) {
		failing := slices.ContainsFunc(g.balancers, func(b balancer) bool {
			state := c.aws.fronts[b].states()[i.ID]
			return state == unhealthy || state == draining || i.deregistered[b]
		})
		i.unhealthy = i.unhealthy || failing && g.runs("HealthCheck")
		if i.unhealthy && g.runs("ReplaceUnhealthy") && g.runs(terminateProcess) {
			c.terminate(g, []*instance{i}, Unhealthy)
		}
	}
}

func (a *AWS) setInstanceHealth(r *request) (any, error) {
	for _, g := range a.asgs(r.region) {
		if i := g.instance(r.FormValue("InstanceId")); i != nil {
			r.group, i.unhealthy = g.Name, r.FormValue("HealthStatus") == "Unhealthy"
			return r.answer()
		}
	}
	return nil, invalidQuery("Instance Id not found")
}
