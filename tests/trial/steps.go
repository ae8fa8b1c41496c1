package trial

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodes, replicas = 2, 3
	instanceType    = "t3.medium"
	retiringTaint   = "eksroll.io/retiring"
	discoveryTag    = "k8s.io/cluster-autoscaler/enabled"
)

// A step is a command. That it succeeds is an assumption too.
type step struct {
	name, assumption string
	run              func(context.Context) error
	checks           []check
}

// A check is given the trial's groups, oldest first. It returns a finding, or the error that kept it from looking.
type check struct {
	assumption string
	verify     func(ctx context.Context, now []group) error
}

func (w *world) steps() []step {
	keepsNodes := func(_ context.Context, now []group) error {
		return expect(slices.Equal(now[0].instances, w.before[0].instances), "The group has other instances than before.")
	}
	previewIsClean := func(ctx context.Context, _ []group) error {
		return expect(w.pulumi(ctx, "refresh", "--yes") == nil && w.pulumi(ctx, "preview", "--expect-no-changes") == nil, "The preview shows a change.")
	}
	return []step{
		{"create", "A plain group comes up, and runs the workload", w.create, []check{
			{"Each node has EKS's group label and the one that load balancers heed, and names its instance", w.nodesAreKnown},
		}},
		{"adopt", "The component takes the group over", func(ctx context.Context) error { w.rolling = true; return w.up(ctx, nil) }, []check{
			{"EKS accepts eksroll's token, and RBAC allows a drain", func(context.Context, []group) error {
				return expect(!strings.Contains(w.output, "a roll would stop"), "The update warned that it cannot use the cluster.")
			}},
			{"Adoption touches no node", keepsNodes},
			{"The next preview is clean", previewIsClean},
		}},
		{"canary", "A roll pauses after one node", w.upUntil("paused by drain.pauseAfter", properties{"rotation": "1", "drain": properties{"pauseAfter": 1}}), []check{
			{"The new group stands beside the old one, at its size", func(_ context.Context, now []group) error {
				return expect(len(now) == 2 && len(now[1].instances) == nodes, "There are %d groups, and the newest has %d instances.", len(now), len(now[len(now)-1].instances))
			}},
			{"EKS taints the old group without replacing its nodes", func(ctx context.Context, now []group) error {
				return errors.Join(expect(now[0].tainted, "The old group has no taint."), keepsNodes(ctx, now))
			}},
			{"The old group stays hidden from the cluster autoscaler", func(_ context.Context, now []group) error {
				return expect(!now[0].discoverable, "It has the tag %s.", discoveryTag)
			}},
			{"kubectl shows the roll's Events", w.eventsAreShown},
			{"After a refresh, Pulumi would leave the roll's tags alone", w.tagsAreIgnored},
		}},
		{"abort", "An abort takes the pods back", w.upUntil("rolled back", properties{"drain": properties{"abort": true}}), []check{
			{"The old group loses the taint, keeps its nodes, and is found by the autoscaler again", func(ctx context.Context, now []group) error {
				return errors.Join(expect(!now[0].tainted && now[0].discoverable, "Tainted: %t. Found by the autoscaler: %t.", now[0].tainted, now[0].discoverable), keepsNodes(ctx, now))
			}},
			{"After a refresh, Pulumi would leave the rollback's tags alone", w.tagsAreIgnored},
		}},
		{"roll", "A second try ends, and the old group is deleted", func(ctx context.Context) error { return w.up(ctx, properties{"drain": properties{}}) }, nil},
		{"waves", "A roll in waves ends", func(ctx context.Context) error {
			return w.up(ctx, properties{"rotation": "2", "drain": properties{"maxExtraNodes": 1, "stallTimeout": "30m"}})
		}, []check{
			{"The groups never have more than one extra instance", func(context.Context, []group) error {
				return expect(w.mostInstances.Load() <= nodes+1, "They had %d instances.", w.mostInstances.Load())
			}},
			{"EKS reports the program's sizes, and no process stays suspended", func(_ context.Context, now []group) error {
				return expect(now[0].sizes == [3]int32{nodes, nodes, 2 * nodes} && now[0].suspended == 0, "The sizes are %v, with %d processes suspended.", now[0].sizes, now[0].suspended)
			}},
			{"After a refresh, the preview is clean", previewIsClean},
		}},
		{"shrink", "A lower size drains a node", func(ctx context.Context) error { return w.up(ctx, properties{"scalingConfig": sizes(1)}) }, []check{
			{"AWS ends that instance, and no other", func(_ context.Context, now []group) error {
				left := now[0].running
				return expect(len(left) == 1 && slices.Contains(w.before[0].instances, left[0]), "The group has %d instances, or a new one.", len(left))
			}},
			{"After a refresh, the preview is clean", previewIsClean},
			{"The workload has never been below its budget", func(context.Context, []group) error {
				return expect(!w.belowBudget.Load(), "It had fewer than %d of %d pods Ready.", replicas-1, replicas)
			}},
		}},
		{"destroy", "A destroy ends, and leaves no group", w.destroy, nil},
	}
}

// upUntil is an update that is meant to fail with a text. It leaves tags that Pulumi has yet to see.
func (w *world) upUntil(text string, edits properties) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := w.up(ctx, edits); err == nil || !strings.Contains(w.output, text) {
			return errors.Join(errors.New("the update did not say: "+text), err)
		}
		return nil
	}
}

// tagsAreIgnored looks for an update of the group itself. That of the Drain is due in mid-roll.
func (w *world) tagsAreIgnored(ctx context.Context, _ []group) error {
	if err := cmp.Or(w.pulumi(ctx, "refresh", "--yes"), w.pulumi(ctx, "preview")); err != nil {
		return err
	}
	return expect(!regexp.MustCompile(`aws:eks:NodeGroup.*diff:.*tags`).MatchString(w.output), "The preview shows a change of the group's tags.")
}

func (w *world) nodesAreKnown(ctx context.Context, now []group) error {
	list, err := w.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{
		LabelSelector: "eks.amazonaws.com/nodegroup=" + now[0].name + "," + corev1.LabelNodeExcludeBalancers,
	})
	if err != nil {
		return err
	}
	unknown := slices.DeleteFunc(slices.Clone(now[0].instances), func(id string) bool {
		return slices.ContainsFunc(list.Items, func(n corev1.Node) bool { return strings.HasSuffix(n.Spec.ProviderID, "/"+id) })
	})
	return expect(len(unknown) == 0, "%d of %d instances have no such node.", len(unknown), len(now[0].instances))
}

func (w *world) eventsAreShown(ctx context.Context, _ []group) error {
	list, err := w.kube.CoreV1().Events(w.name).List(ctx, metav1.ListOptions{FieldSelector: "source=eksroll,reason=PodMoved"})
	if err != nil {
		return err
	}
	return expect(len(list.Items) > 0, "The workload has no Event from eksroll.")
}
