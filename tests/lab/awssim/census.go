package awssim

import (
	"slices"
	"time"
)

// A Termination is the start of one instance's end.
type Termination struct {
	At       time.Time
	Group    string
	Instance Instance
	Cause    Cause
	// Pods, as namespace/name, were still on its node although a drain would move them.
	Pods []string
}

// A Cause is why an instance was terminated.
type Cause string

// The causes.
const (
	// Requested is TerminateInstanceInAutoScalingGroup.
	Requested Cause = "requested"
	// ScaledIn is Auto Scaling's own choice, after a lower desired size or to rebalance the zones.
	ScaledIn Cause = "scaled in"
	// Drained is the work of Cluster.Scale or of EKS's update in place, which both drain first.
	Drained      Cause = "drained"
	Refreshed    Cause = "instance refresh"
	GroupDeleted Cause = "group deleted"
	Vanished     Cause = "vanished"
	Unhealthy    Cause = "unhealthy"
)

// A headcount is the number of instances from a moment on.
type headcount struct {
	at        time.Time
	instances int
}

// LimitInstances gives the account room for n instances in all its groups, until lift is called.
// An instance takes up room until its termination hook has ended.
func (a *AWS) LimitInstances(n int) (lift func()) {
	a.locked(func() { a.instanceLimit = &n })
	return func() { a.locked(func() { a.instanceLimit = nil }) }
}

func (a *AWS) isFull() bool {
	running := 0
	for _, c := range a.clusters {
		running += c.running()
	}
	return a.instanceLimit != nil && running >= *a.instanceLimit
}

func (c *Cluster) running() int { return c.census[len(c.census)-1].instances }

func (c *Cluster) count(change int) {
	c.census = append(c.census, headcount{time.Now(), c.running() + change})
}

// Usage returns the most instances that the cluster's groups had at once since a moment, and the sum
// of the times for which each ran. Warm pools do not count.
func (c *Cluster) Usage(since time.Time) (peak int, ran time.Duration) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	until := time.Now()
	for _, h := range slices.Backward(c.census) {
		peak = max(peak, h.instances)
		if h.at.Before(since) {
			return peak, ran + time.Duration(h.instances)*until.Sub(since)
		}
		ran, until = ran+time.Duration(h.instances)*until.Sub(h.at), h.at
	}
	return peak, ran
}

// Terminations returns every termination that has begun, in order.
func (c *Cluster) Terminations() []Termination {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	return slices.Clone(c.terminations)
}
