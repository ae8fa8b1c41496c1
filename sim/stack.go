package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// A Stack is a program and its state. Edit the program between runs.
type Stack struct {
	Name       string
	Components []*Component
	// Serial is --parallel 1.
	Serial bool
	// Version is that of the plugin. Pulumi has the version that last saw a resource delete it, in a process of its own.
	Version int

	world *World
	state []*stored
	runs  []*Run
	// lastDeletion is when one of its groups last began to be deleted, or gave up all its instances.
	lastDeletion time.Time
}

// A Component is a RollingNodeGroup or a RollingAutoScalingGroup.
type Component struct {
	Name        string
	SelfManaged bool
	// Image is 1, 2 or 3: an amiType, or a version of the launch template. 4 is an amiType for ARM.
	Image          int
	Min, Size, Max int
	// Pace is updateConfig.maxUnavailable.
	Pace int
	// Drain is that input, as YAML would spell it.
	Drain Settings
	// Window is drain.windows.
	Window *Window
	// DependsOn is that option.
	DependsOn *Component
	// InstanceType is a managed group's, if it has another than usual, and Pool its PoolLabel.
	InstanceType, Pool string
	// Role counts the replacements of the resource behind a managed group's nodeRoleArn.
	Role int

	*facts
}

// Settings are the keys and values of `drain`.
type Settings = map[string]any

// A Window opens once a day, on whole minutes.
type Window struct{ From, To time.Time }

func (w *Window) isOpen(t time.Time) bool {
	const day = 24 * time.Hour
	return w == nil || (t.Sub(w.From)+day)%day < w.To.Sub(w.From)
}

// facts are what has befallen a component. The copies that runs take of it share them.
type facts struct {
	self        *Component
	stack       *Stack
	generations int
	// asked is the request that someone on call has made.
	asked   string
	askedAt time.Time
	// autoscaled is true once something other than the stack has sized it.
	autoscaled bool
}

// NewStack returns a stack with nothing in it.
func (w *World) NewStack(name string) *Stack {
	s := &Stack{Name: name, world: w}
	w.read(func() { w.stacks = append(w.stacks, s) })
	return s
}

// Deployed returns a stack that has made one managed group of three nodes, after any edits.
func (w *World) Deployed(edits ...func(*Component)) (*Stack, *Component) {
	stack := w.NewStack("prod")
	workers := stack.Add(&Component{Name: "workers"})
	for _, edit := range edits {
		edit(workers)
	}
	if result := stack.Up(); result.Err != nil {
		panic(result.Err)
	}
	return stack, workers
}

// Add puts a component into the program, or back. By default it has three nodes of image 1, and may have ten.
func (s *Stack) Add(c *Component) *Component {
	if c.facts == nil {
		c.Image, c.Size, c.Max, c.facts = cmp.Or(c.Image, 1), cmp.Or(c.Size, 3), cmp.Or(c.Max, 10), &facts{self: c, stack: s}
	}
	if c.Drain == nil {
		c.Drain = Settings{}
	}
	s.Components = append(s.Components, c)
	return c
}

// Remove takes one out.
func (s *Stack) Remove(c *Component) { s.Components = without(s.Components, c) }

// program is a copy of the components as they are now.
func (s *Stack) program() (program []*Component) {
	for _, c := range s.Components {
		declared := *c
		declared.Drain = maps.Clone(c.Drain)
		if !slices.Contains(s.Components, c.DependsOn) {
			declared.DependsOn = nil
		}
		program = append(program, &declared)
	}
	return program
}

const (
	nodeGroupType = "aws:eks/nodeGroup:NodeGroup"
	scalingType   = "aws:autoscaling/group:Group"
	roleType      = "aws:iam/role:Role"
	drainType     = "eksroll:index:Drain"
	claimType     = "eksroll:index:Claim"
)

func (s *Stack) urn(parent, kind tokens.Type, name string) resource.URN {
	return resource.NewURN(tokens.QName(s.Name), "shop", parent, kind, name)
}

func (c *Component) urn() resource.URN {
	if c.SelfManaged {
		return c.stack.urn("", "eksroll:index:RollingAutoScalingGroup", c.Name)
	}
	return c.stack.urn("", "eksroll:index:RollingNodeGroup", c.Name)
}

func (c *Component) roleARN() string {
	return fmt.Sprintf("arn:aws:iam::%s:role/%s-%d", accountID, c.Name, c.Role)
}

// inputs are the component's, as a program gives them.
func (c *Component) inputs() map[string]any {
	drain := maps.Clone(c.Drain)
	if c.Window != nil {
		drain["windows"] = []any{map[string]any{"start": c.Window.From.UTC().Format("15:04"), "end": c.Window.To.UTC().Format("15:04")}}
	}
	inputs := map[string]any{"clusterName": clusterName}
	if len(drain) > 0 {
		inputs["drain"] = drain
	}
	if c.Pace > 0 {
		inputs["updateConfig"] = map[string]any{"maxUnavailable": c.Pace}
	}
	if c.SelfManaged {
		maps.Copy(inputs, map[string]any{
			"minSize": c.Min, "desiredCapacity": c.Size, "maxSize": c.Max, "vpcZoneIdentifiers": subnets,
			"launchTemplate": map[string]any{"id": templateID, "version": strconv.Itoa(c.Image)},
			"tags":           []any{map[string]any{"key": discoveryTag, "value": "true", "propagateAtLaunch": false}},
		})
		return inputs
	}
	maps.Copy(inputs, map[string]any{
		"scalingConfig": map[string]any{"minSize": c.Min, "desiredSize": c.Size, "maxSize": c.Max}, "subnetIds": subnets,
		"amiType": amiTypes[c.Image], "instanceTypes": []string{cmp.Or(c.InstanceType, instanceType)}, "nodeRoleArn": c.roleARN(),
		"labels": map[string]any{PoolLabel: cmp.Or(c.Pool, c.Name), OursLabel: "true"},
	})
	return inputs
}

func (c *Component) duration(setting string) time.Duration {
	text, _ := c.Drain[setting].(string)
	d, _ := time.ParseDuration(text)
	return d
}
