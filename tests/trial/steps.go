package trial

import (
	"context"
	"errors"
	"slices"
	"strings"
)

const (
	nodes, replicas = 2, 3
	instanceType    = "t3.medium"
	retiringTaint   = "eksroll.io/retiring"
	discoveryTag    = "k8s.io/cluster-autoscaler/enabled"
	paused          = "paused by drain.pauseAfter"
)

// A step is a command. That it succeeds is an assumption too.
type step struct {
	name, assumption string
	run              command
	checks           []check
}

type command func(context.Context) error

// A check is of an assumption, or of a question that no source settles.
type check struct {
	assumption string
	verify     verifier
}

// A verifier is given the trial's groups. It returns a finding, or the error that kept it from looking.
type verifier func(ctx context.Context, now []group) error

func (w *world) steps() []step {
	return slices.Concat(w.wholeGroupSteps(), w.waveSteps(), w.selfManagedSteps(), []step{
		{"degrade", "An empty group's subnets can be changed behind EKS", w.degrade, []check{
			{"Does EKS take a change to a DEGRADED group?", w.takesChangeWhileDegraded},
		}},
		{"destroy", "A destroy ends, and leaves no group", w.destroy, nil},
	})
}

func (w *world) wholeGroupSteps() []step {
	edit := func(edits properties) command { return w.edit(&w.managed, edits) }
	return []step{
		{"create", "A plain group comes up, and runs the workload", w.create, []check{
			{"Each node has EKS's group label and the one that load balancers heed, and names its instance", w.nodesAreKnown},
		}},
		{"adopt", "The component takes the group over", w.adopt(&w.managed, "RollingNodeGroup"), []check{
			{"EKS accepts eksroll's token, and RBAC allows a drain", func(context.Context, []group) error {
				return expect(!strings.Contains(w.output, "a roll would stop"), "The update warned that it cannot use the cluster.")
			}},
			{"Adoption touches no node", w.keepsNodes},
			{"The next preview is clean", w.previewIsClean},
		}},
		{"canary", "A roll pauses after one node", w.failsWith(paused, edit(properties{"rotation": "1", "drain": properties{"pauseAfter": 1}})), []check{
			{"The new group stands beside the old one, at its size", standsBeside},
			{"EKS taints the old group without replacing its nodes", func(ctx context.Context, now []group) error {
				return errors.Join(expect(now[0].tainted, "The old group has no taint."), w.keepsNodes(ctx, now))
			}},
			{"The old group is hidden from the cluster autoscaler", isHidden},
			{"kubectl shows the roll's Events", w.eventsAreShown},
			{"After a refresh, Pulumi would leave the roll's tags alone", w.tagsAreIgnored},
		}},
		{"abort", "An abort takes the pods back", w.failsWith("rolled back", edit(properties{"drain": properties{"abort": true}})), []check{
			{"The old group loses the taint, keeps its nodes, and is found by the autoscaler again", func(ctx context.Context, now []group) error {
				reopened := expect(!now[0].tainted && now[0].discoverable, "Tainted: %t. Found by the autoscaler: %t.", now[0].tainted, now[0].discoverable)
				return errors.Join(reopened, w.keepsNodes(ctx, now))
			}},
			{"After a refresh, Pulumi would leave the rollback's tags alone", w.tagsAreIgnored},
		}},
		{"roll", "A second try ends, and the old group is deleted", edit(properties{"drain": properties{}}), nil},
	}
}

func (w *world) waveSteps() []step {
	edit := func(edits properties) command { return w.edit(&w.managed, edits) }
	hasAtMost := func(instances int64) verifier {
		return func(context.Context, []group) error {
			return expect(w.mostInstances.Load() <= instances, "They had %d instances.", w.mostInstances.Load())
		}
	}
	// With no spare node, an instance ends before the pause. The longer stallTimeout outlasts EKS's hook, so that the trial can time that.
	firstWave := properties{"rotation": "2", "drain": properties{"maxExtraNodes": 0, "stallTimeout": "40m", "pauseAfter": 1}}
	return []step{
		{"wave", "A roll with no spare node pauses after one wave", w.failsWith(paused, edit(firstWave)), []check{
			{"The groups never have an extra instance", hasAtMost(nodes)},
			{"After a refresh, Pulumi would leave the wave's tags alone", w.tagsAreIgnored},
		}},
		{"linger", "The roll stays paused for ten minutes", w.linger, []check{
			{"EKS puts back no tag that was taken off behind it", isHidden},
			{"EKS puts back no size that was changed behind it", w.keepsSizes},
		}},
		{"sicken", "An old node can be marked as sick", w.sicken, []check{
			{"Does node auto repair replace an old node in mid-roll?", w.wasRepaired},
		}},
		{"waves", "The roll ends, with one spare node", edit(properties{"drain": properties{"maxExtraNodes": 1, "stallTimeout": "40m"}}), []check{
			{"The groups never have more than one extra instance", hasAtMost(nodes + 1)},
			{"EKS's hook lets a drained instance end within the default drain.stallTimeout", w.endsInTime},
			{"EKS reports the program's sizes, and no process stays suspended", func(_ context.Context, now []group) error {
				g := now[0]
				return expect(g.sizes == [3]int32{nodes, nodes, 2 * nodes} && len(g.suspended) == 0, "The sizes are %v, with %v suspended.", g.sizes, g.suspended)
			}},
			{"After a refresh, the preview is clean", w.previewIsClean},
		}},
		{"shrink", "A lower size drains a node", edit(properties{"scalingConfig": sizes(1)}), []check{
			{"AWS ends that instance, and no other", func(_ context.Context, now []group) error {
				left := now[0].running
				return expect(len(left) == 1 && slices.Contains(w.before[0].instances, left[0]), "The group has %d instances, or a new one.", len(left))
			}},
			{"After a refresh, the preview is clean", w.previewIsClean},
		}},
	}
}

func (w *world) selfManagedSteps() []step {
	edit := func(edits properties) command { return w.edit(&w.selfManaged, edits) }
	return []step{
		{"asg-create", "A plain Auto Scaling group joins, with the user data of getNodeUserData", w.createSelfManaged, []check{
			{"Each node has the label that load balancers heed, and names its instance", ofSelfManaged(w.nodesAreKnown)},
		}},
		{"asg-adopt", "The component takes the group over", w.adopt(&w.selfManaged, "RollingAutoScalingGroup"), []check{
			{"Adoption touches no node", ofSelfManaged(w.keepsNodes)},
			{"The next preview is clean", w.previewIsClean},
		}},
		{"retire", "The managed group is retired onto it", w.retire, nil},
		{"asg-canary", "A roll pauses after one node", w.failsWith(paused, edit(properties{"rotation": "1", "drain": properties{"pauseAfter": 1}})), []check{
			{"The new group stands beside the old one, at its size", ofSelfManaged(standsBeside)},
			{"The old group is closed, and keeps its nodes", ofSelfManaged(func(ctx context.Context, now []group) error {
				return errors.Join(expect(slices.Contains(now[0].suspended, "Launch"), "Launch is not suspended."), w.keepsNodes(ctx, now))
			})},
			{"After a refresh, Pulumi would leave the roll's tags alone", w.tagsAreIgnored},
		}},
		{"asg-roll", "The roll ends, and the old group is deleted", edit(properties{"drain": properties{}}), []check{
			{"After a refresh, the preview is clean", w.previewIsClean},
			{"The workload has never been below its budget", func(context.Context, []group) error {
				return expect(!w.belowBudget.Load(), "It had fewer than %d of %d pods Ready.", replicas-1, replicas)
			}},
		}},
	}
}
