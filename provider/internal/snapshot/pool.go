package snapshot

// Some operators give each member of a quorum an owner of its own, and replace a lost member under a new name.
// Only the budget then says which pods stand in for each other. Those pods are a pool.

// Pool is the workload of all the pods under the budget.
func (b *Budget) Pool() Workload { return Workload{KindBudget, b.Namespace, b.Name} }

// PoolBudget returns a pool's budget, or nil.
func (c *Cluster) PoolBudget(pool Workload) *Budget { return c.budgets[pool.Namespace+"/"+pool.Name] }

// IsSoleMember reports whether an operator has made an owner for this pod alone.
func (c *Cluster) IsSoleMember(p *Pod) bool {
	if owner := c.Controllers[p.Workload]; owner != nil {
		return owner.owner != "" && owner.Replicas == 1
	}
	return !p.Workload.builtIn() && len(c.Workloads[p.Workload]) == 1
}

// PodsOf returns the pods of a workload or a pool, by name. The caller must not change the map.
func (c *Cluster) PodsOf(w Workload) map[string]*Pod {
	if w.Kind != KindBudget {
		return c.Workloads[w]
	}
	b, pods := c.PoolBudget(w), map[string]*Pod{}
	if b == nil {
		return pods
	}
	for p := range c.Scheduled.Candidates(&Term{Selector: b.selector, namespaces: []string{b.Namespace}}) {
		if b.Covers(p) {
			pods[p.Name] = p
		}
	}
	for _, p := range c.Unready[b.Namespace] { // which has those with no node
		if b.Covers(p) {
			pods[p.Name] = p
		}
	}
	return pods
}
