package awssim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A clocked load balancer runs on a clock of its own.
type clocked struct {
	targets
	backends map[string]backend
	now      time.Time
}

// serving returns a load balancer with a healthy target "old" in zone a, and "other" in zone b.
func serving(network bool) *clocked {
	c := &clocked{targets: newTargets(network), backends: map[string]backend{"old": up("a"), "other": up("b")}, now: time.Unix(0, 0)}
	c.pass(600)
	c.Traffic = Traffic{}
	return c
}

func up(zone string) backend {
	return backend{zone: zone, registered: true, passes: true, answers: true}
}

func (c *clocked) deregister(id string) {
	b := c.backends[id]
	b.registered = false
	c.backends[id] = b
}

// pass lets some of AWS's seconds go by.
func (c *clocked) pass(seconds int) {
	for range seconds {
		c.now = c.now.Add(awsSecond)
		c.update(c.backends, c.now)
		c.send(c.backends, c.now)
	}
}

func TestANetworkLoadBalancerTakesMinutesEachWay(t *testing.T) {
	for i := range 20 {
		c, id := serving(true), fmt.Sprint("i-", i)
		c.backends[id] = up("a")
		c.pass(180 + 150)
		require.Equal(t, initial, c.states()[id])
		c.pass(125)
		require.Equal(t, healthy, c.states()[id])

		delete(c.backends, id)
		c.pass(300)
		require.Equal(t, draining, c.states()[id])
		require.InDelta(t, 240, c.Failed, 60, "one request a second, for 180 to 300 s")
		c.pass(2)
		require.NotContains(t, c.states(), id)
	}
}

func TestAZoneNeedsItsLastTargetWhileAnotherIsOnItsWay(t *testing.T) {
	// Of all these, some take longer to register than the old one takes to fall silent.
	failed := func(network bool, zone string, wait int) (n int) {
		for i := range 20 {
			c := serving(network)
			c.backends[fmt.Sprint("i-", i)] = up(zone)
			c.pass(wait)
			c.deregister("old")
			c.pass(600)
			n += c.Failed
		}
		return n
	}

	require.Positive(t, failed(true, "a", 125))
	require.Zero(t, failed(true, "a", 455), "the new target was healthy first")
	require.Zero(t, failed(true, "b", 125), "the zone had none on its way")
	require.Zero(t, failed(false, "a", 125), "cross-zone balancing is on")
}

func TestATargetThatIsStillBeingRegisteredGetsNoRequest(t *testing.T) {
	c := &clocked{targets: newTargets(true), backends: map[string]backend{"new": up("a")}}
	c.pass(180)
	require.Equal(t, Traffic{Sent: 180, Failed: 180}, c.Traffic)
}
