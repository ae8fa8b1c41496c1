package awssim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// ClusterConfig ties an EKS cluster to a control plane.
type ClusterConfig struct {
	Name, Region string
	Endpoint     string
	CA           []byte
	Client       kubernetes.Interface
	// Pods and Nodes are the cluster's, as a watch has them.
	Pods, Nodes cache.Store
	// DeleteGrace stands for the five minutes that EKS gives a node to drain before it terminates it.
	DeleteGrace time.Duration
	// TerminationHook is how long a lifecycle hook holds an instance.
	TerminationHook time.Duration
}

// Cluster is an EKS cluster, and a test's handle on its groups and faults.
type Cluster struct {
	ClusterConfig

	aws             *AWS
	changed         *sync.Cond // Faults were healed, a deletion began, an instance changed, or the lab is closing.
	version         string
	createdAt       time.Time
	gone            bool
	privateEndpoint string
	groups          []*group
	updates         map[string]*update
	faults          []*fault
	deletions       []Deletion
	terminations    []Termination
	census          []headcount
	nodeNames       int
	// unmanaged holds the instances that are in no group.
	unmanaged []string
	// holdsTerminations is true while HoldTerminations lasts.
	holdsTerminations bool
	// delays is nil unless Delay has been called.
	delays *Delays
	// failsUpdates is true while FailUpdates lasts.
	failsUpdates bool
	// changesDegraded is set by TakeChangesWhileDegraded.
	changesDegraded bool
}

// A Deletion is one accepted call of DeleteNodegroup or DeleteAutoScalingGroup. If the maximum size was
// set to zero first, as the AWS provider does, it describes that moment.
type Deletion struct {
	At    time.Time
	Group string
	// Status is the group's at that time.
	Status string
	// Pods, as namespace/name, were still on the group's nodes although a drain would move them.
	Pods []string
}

// A Fault is a way in which new nodes go wrong.
type Fault int

// The faults. Healing one mends the nodes that it struck, but CREATE_FAILED is final.
const (
	// NeverJoin leaves instances InService with no node, which ends a new managed group in CREATE_FAILED.
	NeverJoin Fault = iota
	// StayNotReady lets nodes join, and their group turn ACTIVE, but not become Ready.
	StayNotReady
	// StartupTaint lets nodes join Ready, with the taint StartupTaintKey.
	StartupTaint
	// HoldCreating keeps a new group in CREATING, without nodes.
	HoldCreating
	// LateLabel lets nodes join without their group's label, as those of a custom AMI do.
	LateLabel
	// NoCapacity fails every launch, as LimitInstances does in a full account.
	NoCapacity
	// UnhealthyTargets lets instances join, but fail the health checks of their load balancers.
	UnhealthyTargets
)

// StartupTaintKey is the NoSchedule taint of a CNI that has not come up.
const StartupTaintKey = "node.cilium.io/agent-not-ready"

// A Match picks groups.
type Match func(Group) bool

// AnyGroup matches every group.
func AnyGroup(Group) bool { return true }

// AMI matches the groups of one amiType.
func AMI(amiType string) Match { return func(g Group) bool { return g.AMIType == amiType } }

// OnTemplateVersion matches the groups that launch from one version of a launch template, such as "2".
func OnTemplateVersion(version string) Match {
	return func(g Group) bool { return g.LaunchTemplate != nil && g.LaunchTemplate.Version == version }
}

// Named matches the groups whose name starts with prefix.
func Named(prefix string) Match {
	return func(g Group) bool { return strings.HasPrefix(g.Name, prefix) }
}

type fault struct {
	kind   Fault
	match  Match
	struck []string // nodes
}

// AddCluster makes a cluster that reports Kubernetes 1.32, the last version with AL2.
func (a *AWS) AddCluster(config ClusterConfig) *Cluster {
	c := &Cluster{
		ClusterConfig: config, aws: a, changed: sync.NewCond(&a.mu),
		version: "1.32", createdAt: time.Now(), updates: map[string]*update{}, census: []headcount{{at: time.Now()}},
	}
	context.AfterFunc(a.ctx, func() { a.locked(c.changed.Broadcast) })
	a.locked(func() { a.clusters[c.Name], a.firstCluster = c, cmp.Or(a.firstCluster, c) })
	go c.runScaler()
	go c.runFronts()
	return c
}

// Groups returns the cluster's groups, managed or not, oldest first.
func (c *Cluster) Groups() []Group {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	var groups []Group
	for _, g := range c.groups {
		groups = append(groups, g.snapshot())
	}
	return groups
}

// Deletions returns every deletion that was asked for, in order.
func (c *Cluster) Deletions() []Deletion {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	return slices.Clone(c.deletions)
}

// SetVersion changes the Kubernetes version that EKS reports and enforces.
func (c *Cluster) SetVersion(version string) { c.aws.locked(func() { c.version = version }) }

// Break strikes the nodes that matching groups launch from now on, until heal is called.
func (c *Cluster) Break(kind Fault, match Match) (heal func()) {
	f := &fault{kind: kind, match: match}
	c.aws.locked(func() { c.faults = append(c.faults, f) })
	return func() {
		var struck []string
		c.aws.locked(func() {
			c.faults = slices.DeleteFunc(c.faults, func(other *fault) bool { return other == f })
			struck, f.struck = f.struck, nil
			c.changed.Broadcast()
		})
		c.each(struck, func(node string) error {
			if kind == StayNotReady {
				return kube.SetNodeReadiness(c.aws.ctx, c.Client, node, corev1.ConditionTrue)
			}
			return kube.EditNode(c.aws.ctx, c.Client, node, func(n *corev1.Node) {
				if kind == LateLabel {
					n.Labels[GroupLabel] = c.groupOf(node)
					return
				}
				n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == StartupTaintKey })
			})
		})
	}
}

// Delays give the time that each instance takes from now on. They are called under the simulator's lock.
type Delays struct{ Launch, End func() time.Duration }

// Delay has instances take their time, each its own.
func (c *Cluster) Delay(delays Delays) { c.aws.locked(func() { c.delays = &delays }) }

// HoldTerminations keeps every instance that ends in its terminating state, until release is called.
func (c *Cluster) HoldTerminations() (release func()) {
	c.change(func() { c.holdsTerminations = true })
	return func() { c.change(func() { c.holdsTerminations = false }) }
}

// MakePrivate has EKS report a private-only endpoint, which never answers, until heal is called.
func (c *Cluster) MakePrivate() (heal func()) {
	silent, err := proc.Listen()
	if err != nil {
		c.aws.report(err)
		return func() {}
	}
	context.AfterFunc(c.aws.ctx, func() { _ = silent.Close() })
	c.aws.locked(func() { c.privateEndpoint = "https://" + silent.Addr().String() })
	return func() { c.aws.locked(func() { c.privateEndpoint = "" }) }
}

// MakeGone has EKS deny all knowledge of the cluster and its groups until heal is called.
func (c *Cluster) MakeGone() (heal func()) {
	c.aws.locked(func() { c.gone = true })
	return func() { c.aws.locked(func() { c.gone = false }) }
}

// Scale sets a group's desired size as the autoscaler would, which drains a node before it terminates
// it. EKS notices at once. It returns when the nodes match, as far as faults and limits let them.
func (c *Cluster) Scale(name string, desired int) { c.scale(name, func(int) int { return desired }) }

// AddNode is Scale to one more than the group has at that very moment.
func (c *Cluster) AddNode(name string) { c.scale(name, func(desired int) int { return desired + 1 }) }

func (c *Cluster) scale(name string, resize func(desired int) int) {
	c.withGroup(name, func(g *group) {
		g.busy.Lock()
		defer g.busy.Unlock()
		var victims, moving []*instance
		c.aws.locked(func() {
			g.Scaling.Desired, g.started = resize(g.Scaling.Desired), true
			g.notice()
			for _, i := range g.instances {
				i.givenUp = false
			}
			victims = c.pickSurplus(g, func(*instance) int { return 0 })
			c.reconcile(g)
			moving = g.instancesWhere(func(i *instance) bool { return i.starting })
		})
		c.retire(g, victims)
		c.settle(moving)
	})
}

// ScaleUnnoticed is Scale, but EKS goes on reporting the size before until notice is called.
func (c *Cluster) ScaleUnnoticed(name string, desired int) (notice func()) {
	c.withGroup(name, func(g *group) {
		c.aws.locked(func() { g.staleDesired = new(g.Scaling.Desired) })
		notice = func() { c.aws.locked(func() { g.staleDesired = nil }) }
	})
	c.Scale(name, desired)
	return notice
}

// NoSpotCapacity is the issue of a group that is DEGRADED because it cannot grow.
var NoSpotCapacity = Issue{Code: "AsgInstanceLaunchFailures", Message: "Could not launch Spot Instances. UnfulfillableCapacity"}

// SetStatus has EKS report another status for a group, such as DEGRADED.
func (c *Cluster) SetStatus(name, status string, issues ...Issue) {
	c.withGroup(name, func(g *group) { c.aws.locked(func() { g.Status, g.Health.Issues = status, issues }) })
}

// Untag removes tags from a group and its Auto Scaling group, as someone at the console would.
func (c *Cluster) Untag(name string, keys ...string) {
	c.withGroup(name, func(g *group) {
		c.aws.locked(func() {
			for _, key := range keys {
				delete(g.Tags, key)
				delete(g.ASG.Tags, key)
			}
		})
	})
}

// TagASG puts a tag on a group's Auto Scaling group.
func (c *Cluster) TagASG(name, key, value string) {
	c.withGroup(name, func(g *group) { c.aws.locked(func() { g.ASG.Tags[key] = Tag{Value: value, WrittenAt: time.Now()} }) })
}

// Delete removes a group as someone at the console would, and returns when it is gone.
func (c *Cluster) Delete(name string) {
	c.withGroup(name, func(g *group) {
		c.change(func() { g.Status = "DELETING" })
		c.dismantle(g)
	})
}

// Vanish terminates a node without warning. Its group shrinks rather than replace it.
func (c *Cluster) Vanish(node string) {
	var victims []*instance
	c.aws.locked(func() {
		for _, g := range c.groups {
			for _, i := range g.instancesWhere(func(i *instance) bool { return i.Node == node && i.counts() }) {
				g.Scaling.Desired = max(g.Scaling.Desired-i.units(), 0)
				g.Scaling.Min = min(g.Scaling.Min, g.Scaling.Desired)
				g.notice()
				victims = append(victims, i)
				c.terminate(g, victims, Vanished)
			}
		}
	})
	c.settle(victims)
	c.check(c.deleteNode(node))
}

// AddUnmanagedNode joins a Ready m5.large that belongs to no group, and returns its name.
func (c *Cluster) AddUnmanagedNode(edits ...func(*corev1.Node)) string {
	var node *corev1.Node
	c.aws.locked(func() {
		id := c.aws.newInstanceID()
		c.unmanaged = append(c.unmanaged, id)
		node = c.newNode(Instance{ID: id, Type: "m5.large", Zone: zoneOf(c.Region, "subnet-a")}, "AL2023_x86_64_STANDARD")
	})
	for _, edit := range edits {
		edit(node)
	}
	c.check(c.register(node))
	return node.Name
}

func (c *Cluster) group(name string) *group {
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name }); i >= 0 {
		return c.groups[i]
	}
	return nil
}

func (c *Cluster) groupOf(node string) string {
	for _, g := range c.Groups() {
		if slices.Contains(g.Nodes, node) {
			return g.Name
		}
	}
	return ""
}

func (c *Cluster) withGroup(name string, f func(*group)) {
	var g *group
	c.aws.locked(func() { g = c.group(name) })
	if g == nil {
		c.aws.report(fmt.Errorf("cluster %s has no node group %q", c.Name, name))
		return
	}
	f(g)
}

func (c *Cluster) fault(kind Fault, g *group) *fault {
	if i := slices.IndexFunc(c.faults, func(f *fault) bool { return f.kind == kind && f.match(g.snapshot()) }); i >= 0 {
		return c.faults[i]
	}
	return nil
}

// check reports a failure of the simulator itself. An object that is already gone is none.
func (c *Cluster) check(err error) {
	if err != nil && !apierrors.IsNotFound(err) && c.aws.ctx.Err() == nil {
		c.aws.report(fmt.Errorf("simulating EKS: %w", err))
	}
}
