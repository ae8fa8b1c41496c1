package awssim

import (
	"maps"
	"slices"
	"time"
)

// An ASG is a group's Auto Scaling group. Its sizes are the group's Scaling.
type ASG struct {
	Name, ARN string
	// Instances are oldest first. Those of the warm pool are not among them.
	Instances []Instance
	// Suspended are the names of the suspended processes, sorted.
	Suspended []string
	// Tags are by key, and Schedules by name.
	Tags      map[string]Tag
	Schedules map[string]Schedule
}

// An Instance is one of an Auto Scaling group's.
type Instance struct {
	ID, Zone, Type string
	// Node is the name of its node, or empty if it has not joined.
	Node string
	// State is its lifecycle state, such as InService.
	State string
	// Weight is its capacity in a group with weights, and zero in any other.
	Weight int
	// Protected is protection from scale-in.
	Protected bool
	// Template is what it was launched from, if anything.
	Template TemplateRef
}

// Lifecycle states.
const (
	Pending         = "Pending"
	PendingWait     = "Pending:Wait"
	InService       = "InService"
	Terminating     = "Terminating"
	TerminatingWait = "Terminating:Wait"
	// terminated is an instance that AWS no longer lists, but whose Node is still there.
	terminated = "Terminated"
)

// The processes that the simulator runs.
const (
	launchProcess    = "Launch"
	terminateProcess = "Terminate"
	rebalanceProcess = "AZRebalance"
	balancerProcess  = "AddToLoadBalancer"
)

var processes = []string{
	launchProcess, terminateProcess, rebalanceProcess, balancerProcess,
	"AlarmNotification", "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions",
}

// asg is what only the simulator knows of an Auto Scaling group.
type asg struct {
	instances []*instance
	// started is set once the group may launch.
	started bool
	// failedLaunches are oldest first. shortSince is the time of the last, until a retry succeeds.
	failedLaunches  []activity
	shortSince      time.Time
	unbalancedSince time.Time
	// settings are those parameters of its creation and its updates that a description repeats.
	settings  parameters
	hooks     []parameters
	warmPool  *warmPool
	balancers []balancer
	// emptied is the start of a deletion, which the AWS provider begins by setting every size to zero.
	emptied *Deletion
}

func (s ASG) clone() ASG {
	s.Suspended, s.Tags, s.Schedules = slices.Clone(s.Suspended), maps.Clone(s.Tags), maps.Clone(s.Schedules)
	return s
}

func (g *group) runs(process string) bool { return !slices.Contains(g.ASG.Suspended, process) }

func (g *group) instancesWhere(keep func(*instance) bool) []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return !keep(i) })
}

// capacity is what counts towards the desired size.
func (g *group) capacity() (units int) {
	for _, i := range g.instancesWhere((*instance).counts) {
		units += i.units()
	}
	return units
}

// perZone counts the instances that count, with an entry for each zone of the group.
func (g *group) perZone(region string) map[string]int {
	counts := map[string]int{}
	for _, zone := range g.zones(region) {
		counts[zone] = 0
	}
	for _, i := range g.instancesWhere((*instance).counts) {
		counts[i.Zone]++
	}
	return counts
}

// zones are in the order of the subnets.
func (g *group) zones(region string) []string {
	if len(g.Subnets) == 0 {
		return g.settings.list("AvailabilityZones")
	}
	var zones []string
	for _, subnet := range g.Subnets {
		if zone := zoneOf(region, subnet); !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}
