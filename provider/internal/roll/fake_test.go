package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var errInterrupted = errors.New("interrupted")

// size is how many nodes the program asks for.
const size = 2

// world is a Site and a Cluster in memory. A group's nodes are all alike, and hold its pods between them.
type world struct {
	groups []*group // oldest first
	made   int
	// writesLeft is how many more writes succeed before the run is cut off. It is negative for no limit.
	writesLeft int
	warnings   []string
	// harmful is true while a gate fails as soon as a pod has moved, and soaked once a soak has run to its end.
	harmful, soaked bool
}

type group struct {
	cloud.Group
	// sick is true while its node is not Ready, and stuck while a budget holds its pods.
	sick, stuck      bool
	cordoned, marked bool
	pods             int
	// unbounded is true from when a wave has resized the group until it gets its bounds again.
	unbounded bool
}

func (w *world) create(tags map[string]string) *group {
	w.made++
	member, _ := lineage.MemberOf(fmt.Sprintf("arn:aws:eks:r:1:nodegroup/c/g%d/id", w.made))
	g := &group{Group: cloud.Group{GroupRef: member.GroupRef, ARN: member.ARN, Status: "ACTIVE", Desired: size, Tags: tags, CreatedAt: time.Unix(int64(w.made), 0)}}
	w.groups = append(w.groups, g)
	return g
}

func (w *world) find(name string) *group {
	if i := slices.IndexFunc(w.groups, func(g *group) bool { return g.Name == name }); i >= 0 {
		return w.groups[i]
	}
	return nil
}

// write makes one change, unless the run has been cut off.
func (w *world) write(change func()) error {
	if w.cutOff() {
		return errInterrupted
	}
	w.writesLeft--
	change()
	return nil
}

func (w *world) cutOff() bool { return w.writesLeft == 0 }

func (w *world) Generations(context.Context, string, ...lineage.Member) (family lineage.Family, _ error) {
	for _, g := range w.groups {
		family = append(family, g.described())
	}
	return family, nil
}

func (g *group) described() cloud.Group {
	described := g.Group
	described.Tags = maps.Clone(g.Tags)
	return described
}

func (w *world) Group(_ context.Context, ref cloud.GroupRef) (cloud.Group, error) {
	if g := w.find(ref.Name); g != nil {
		return g.described(), nil
	}
	return cloud.Group{}, cloud.ErrNotFound
}

func (*world) Capacity(_ context.Context, g cloud.Group) (cloud.Capacity, error) {
	return cloud.Capacity{Desired: g.Desired}, nil
}

func (w *world) Taint(_ context.Context, g cloud.Group, key string) (bool, error) {
	return false, w.write(func() { w.find(g.Name).TaintKeys = []string{key} })
}

func (w *world) HideFromAutoscaler(context.Context, cloud.Group) error { return w.write(func() {}) }

func (*world) TagScalingGroup(context.Context, cloud.Group, map[string]string, []string) error {
	return nil
}

func (*world) Balancers(context.Context, cloud.Group, cloud.Capacity) ([]cloud.Balancer, error) {
	return nil, nil
}
func (*world) Attach(context.Context, cloud.Group, []string) error   { return nil }
func (*world) Deregister(context.Context, cloud.Group, string) error { return nil }
func (*world) Register(context.Context, cloud.Group, string) error   { return nil }

func (*world) InCluster(context.Context, cloud.ClusterRef, []string) lineage.Family { return nil }

func (*world) ClusterInstances(context.Context, cloud.ClusterRef) ([]cloud.Instance, error) {
	return nil, nil
}

func (*world) RoleLosesAccess(context.Context, lineage.Family) bool { return false }

func (w *world) Record(_ context.Context, g cloud.Group, entry lineage.Entry) error {
	return w.write(func() { maps.Copy(w.find(g.Name).Tags, entry) })
}

func (w *world) Erase(_ context.Context, g cloud.Group, key string) error {
	return w.write(func() { delete(w.find(g.Name).Tags, key) })
}

func (w *world) Connect(context.Context, Route) (Cluster, string, error) { return w, "cluster", nil }

func (w *world) Nodes(context.Context) (nodes []*corev1.Node, _ error) {
	for _, g := range w.groups {
		n := &corev1.Node{}
		n.Labels = map[string]string{snapshot.GroupLabel: g.Name}
		if !g.sick {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		nodes = append(nodes, slices.Repeat([]*corev1.Node{n}, g.Desired)...)
	}
	return nodes, nil
}

func (w *world) Release(_ context.Context, released snapshot.Group) error {
	return w.write(func() { g := w.find(released.Name); g.cordoned, g.marked = false, false })
}

// Run knows of the successor only what it has been told.
func (w *world) Run(ctx context.Context, roll drain.Roll, outside drainer.Outside, _ report.Log) error {
	var successor *group
	if s := roll.New; s != nil {
		successor = w.find(s.Name)
		if s.Trouble != "" || successor.sick || successor.cordoned {
			return stopFor(s)
		}
		if roll.InWaves() && successor.Desired == 0 { // a rollback has emptied it
			if err := outside.Grow(ctx, 1); err != nil {
				return err
			}
		}
		if err := w.write(func() { successor.marked = true }); err != nil {
			return err
		}
	}
	for _, old := range roll.Old {
		if err := w.write(func() { w.find(old.Name).cordoned = true }); err != nil {
			return err
		}
	}
	for _, old := range roll.Old {
		for g := w.find(old.Name); g.pods > 0 && roll.Stage.Moves() && successor != nil; {
			if g.stuck {
				return &report.Stop{}
			}
			if err := w.write(func() { g.pods--; successor.pods++ }); err != nil {
				return err
			}
			if w.harmful && !roll.Back {
				return &report.Stop{Harmful: true}
			}
		}
		if roll.InWaves() && roll.Stage.Moves() {
			if err := w.wave(ctx, outside, w.find(old.Name)); err != nil {
				return err
			}
		}
	}
	w.soaked = w.soaked || roll.Stage == drain.Soak
	return nil
}

func (w *world) Untaint(_ context.Context, g cloud.Group, _ string) error {
	return w.write(func() { w.find(g.Name).TaintKeys = nil })
}

func (w *world) Reopen(ctx context.Context, g snapshot.Group) error { return w.Release(ctx, g) }

func (w *world) ShowToAutoscaler(context.Context, cloud.Group) error { return w.write(func() {}) }

func (*world) ResumeHealing(context.Context, cloud.Group) (bool, error) { return true, nil }

func (w *world) Trim(context.Context, cloud.Group) error { return w.write(func() {}) }

func (w *world) Forget(context.Context, string) error { return w.write(func() {}) }

func stopFor(s *drain.Successor) *report.Stop {
	if s.Lost {
		return &report.Stop{Barrier: drain.Unhealthy(s.Name, s.Trouble)}
	}
	return &report.Stop{}
}

// wave ends a drained group's instances, and grows the group that has its pods.
func (*world) wave(ctx context.Context, outside drainer.Outside, drained *group) error {
	for drained.Desired > 0 {
		if err := outside.Remove(ctx, drained.Name, []string{"i-any"}); err != nil {
			return err
		}
	}
	return outside.Grow(ctx, size)
}

func (w *world) Grow(_ context.Context, grown cloud.Group, size int) error {
	return w.write(func() { g := w.find(grown.Name); g.Desired = max(g.Desired, size) })
}

func (w *world) Remove(_ context.Context, shrunk cloud.Group, _ []string) error {
	return w.write(func() { g := w.find(shrunk.Name); g.Desired, g.unbounded = g.Desired-1, true })
}

func (w *world) Bound(_ context.Context, g cloud.Group, _, _ int) error {
	return w.write(func() { w.find(g.Name).unbounded = false })
}

func (*world) Lock(string) func() { return func() {} }

func (w *world) GiveUpInstances(_ context.Context, _ Cluster, g cloud.Group) error {
	if w.find(g.Name).pods > 0 {
		return errors.New("it has pods")
	}
	return w.write(func() { w.find(g.Name).Desired = 0 })
}

func (*world) Gates(context.Context, Route, []gate.Spec) ([]*gate.Gate, error) { return nil, nil }

func (*world) Progress(func() report.Status) {}
func (*world) InfoStatus(string)             {}
func (*world) Info(string)                   {}
func (w *world) Warning(warning string)      { w.warnings = append(w.warnings, warning) }
