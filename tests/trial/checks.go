package trial

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ofSelfManaged shows a verifier only those groups.
func ofSelfManaged(verify verifier) verifier {
	return func(ctx context.Context, now []group) error {
		if i := slices.IndexFunc(now, func(g group) bool { return g.selfManaged }); i >= 0 {
			return verify(ctx, now[i:])
		}
		return finding("The trial has no self-managed group.")
	}
}

// earlier is how a group stood when the step began, or zero.
func (w *world) earlier(now group) group {
	if i := slices.IndexFunc(w.before, func(g group) bool { return g.name == now.name }); i >= 0 {
		return w.before[i]
	}
	return group{}
}

func (w *world) keepsNodes(_ context.Context, now []group) error {
	return expect(slices.Equal(now[0].instances, w.earlier(now[0]).instances), "The group has other instances than before.")
}

func standsBeside(_ context.Context, now []group) error {
	size := len(now[len(now)-1].instances)
	return expect(len(now) == 2 && size == nodes, "There are %d groups, and the newest has %d instances.", len(now), size)
}

func isHidden(_ context.Context, now []group) error {
	return expect(!now[0].discoverable, "The old group has the tag %s.", discoveryTag)
}

func (w *world) previewIsClean(ctx context.Context, _ []group) error {
	return expect(w.pulumi(ctx, "refresh", "--yes") == nil && w.pulumi(ctx, "preview", "--expect-no-changes") == nil, "The preview shows a change.")
}

var changeOfTags = regexp.MustCompile(`aws:(eks:NodeGroup|autoscaling:Group).*diff:.*tags`)

// tagsAreIgnored looks for an update of the group itself. That of the Drain is due in mid-roll.
func (w *world) tagsAreIgnored(ctx context.Context, _ []group) error {
	if err := cmp.Or(w.pulumi(ctx, "refresh", "--yes"), w.pulumi(ctx, "preview")); err != nil {
		return err
	}
	return expect(!changeOfTags.MatchString(w.output), "The preview shows a change of the group's tags.")
}

func (w *world) nodesAreKnown(ctx context.Context, now []group) error {
	g, selector := now[0], corev1.LabelNodeExcludeBalancers
	if !g.selfManaged {
		selector += ",eks.amazonaws.com/nodegroup=" + g.name
	}
	found, err := w.nodesOf(ctx, g.instances, selector)
	if err != nil {
		return err
	}
	return expect(len(found) == len(g.instances), "%d of %d instances have such a node.", len(found), len(g.instances))
}

// nodesOf finds those nodes of some instances that match a selector.
func (w *world) nodesOf(ctx context.Context, instances []string, selector string) ([]corev1.Node, error) {
	list, err := w.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(n corev1.Node) bool {
		return !slices.ContainsFunc(instances, func(id string) bool { return strings.HasSuffix(n.Spec.ProviderID, "/"+id) })
	}), nil
}

func (w *world) eventsAreShown(ctx context.Context, _ []group) error {
	list, err := w.kube.CoreV1().Events(w.name).List(ctx, metav1.ListOptions{FieldSelector: "source=eksroll,reason=PodMoved"})
	if err != nil {
		return err
	}
	return expect(len(list.Items) > 0, "The workload has no Event from eksroll.")
}
