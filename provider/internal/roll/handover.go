package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// handover is the work between a successor and the groups that it relieves.
type handover struct {
	account *cloud.Account
	options drain.Options
	log     report.Log
	// successor is nil when no group takes pods from the old ones' cluster.
	successor *cloud.Group
	// kept names the other groups that the program declares.
	kept []string
}

func (h handover) withoutSuccessor() handover {
	h.successor = nil
	return h
}

// run takes the old groups of the client's cluster to a goal.
func (h handover) run(ctx context.Context, client *kube.Client, old lineage.Family, goal drain.Goal) error {
	observe := func(ctx context.Context) (groups drain.Groups, err error) {
		if groups.Old, err = Describe(ctx, h.account, old); err == nil && h.successor != nil {
			groups.New, err = describeSuccessor(ctx, h.account, h.successor.GroupRef, old)
		}
		return groups, err
	}
	groups, err := observe(ctx)
	if err != nil {
		return err
	}
	if goal != drain.Cordon && slices.ContainsFunc(groups.Old, func(g snapshot.Group) bool { return g.ByLabel }) {
		h.log.Warning("The AWS identity lacks the IAM permission autoscaling:DescribeAutoScalingGroups, so the old nodes are known only by their label " + snapshot.GroupLabel)
	}
	roll := drain.Roll{Groups: groups, Goal: goal, Options: h.options, Kept: h.kept, Runner: drainer.ThisRunner()}
	return drainers.of(client).Run(ctx, roll, observe, h.log)
}

// fence waits for a healthy successor, then closes the old groups to new pods.
func (h handover) fence(ctx context.Context, client *kube.Client, old lineage.Family) error {
	if err := h.run(ctx, client, old, drain.Cordon); err != nil {
		return err
	}
	for _, g := range old {
		if err := h.taint(ctx, client, g); err != nil {
			return err
		}
	}
	return nil
}

// taint covers the nodes that join while nothing of ours is running.
// EKS takes no change to a group that is not ACTIVE; the cordons must do for those.
func (h handover) taint(ctx context.Context, client *kube.Client, g cloud.Group) error {
	if !g.Active() || slices.Contains(g.TaintKeys, snapshot.RetiringTaint) {
		return nil
	}
	if lost, err := h.lostATaint(ctx, client, g); err != nil || lost {
		return err // EKS might put it back, and a NoExecute taint would end every pod at once
	}
	err := ignoreNotFound(h.account.Taint(ctx, g, snapshot.RetiringTaint))
	if busy := new(ekstypes.ResourceInUseException); errors.As(err, &busy) {
		h.log.Warning(fmt.Sprintf("EKS is changing %s, so it was not tainted: a node that joins it between updates can take pods", g.Name))
		return nil
	}
	return err
}

func (h handover) lostATaint(ctx context.Context, client *kube.Client, g cloud.Group) (bool, error) {
	if len(g.TaintKeys) == 0 {
		return false, nil
	}
	described, err := describe(ctx, h.account, g)
	if err != nil {
		return false, err
	}
	nodes, err := drainer.New(ctx, client).Nodes(ctx)
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, described) == g.Name && snapshot.HasLostTaint(n, described)
	}), err
}

// hideFromAutoscaler has the cluster autoscaler grow the new group and not the old
// ones, whose cordons it does not heed. It finds its groups by these tags.
func (h handover) hideFromAutoscaler(ctx context.Context, old lineage.Family) error {
	for _, g := range old.Filter(cloud.Group.Working) {
		err := h.account.TagAutoScalingGroups(ctx, g, nil, []string{"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/" + g.Cluster.Name})
		if errors.Is(err, cloud.ErrDenied) {
			h.log.Warning("The cluster autoscaler may still grow the old group: " + err.Error())
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// empty drains the old groups, and waits until EKS will let them be deleted.
func (h handover) empty(ctx context.Context, client *kube.Client, old lineage.Family, goal drain.Goal) error {
	if err := h.run(ctx, client, old, goal); err != nil {
		return err
	}
	for _, g := range old {
		var updating bool
		err := wait.PollUntilContextTimeout(ctx, time.Second, h.options.StallTimeout, true, func(context.Context) (bool, error) {
			latest, err := h.account.Group(ctx, g.GroupRef)
			updating = latest.Updating()
			return !updating, ignoreNotFound(err)
		})
		if err != nil && updating {
			return fmt.Errorf("%s is drained, but EKS is still updating it; run `pulumi up` again", g.Name)
		} else if err != nil {
			return fmt.Errorf("%s is drained, but its status is not known: %w", g.Name, err)
		}
	}
	return nil
}

func (h handover) setStage(ctx context.Context, g cloud.Group, stage string) error {
	return ignoreNotFound(h.account.Tag(ctx, g, map[string]string{lineage.StageTag: stage}))
}

// drainers has all drains of one cluster share a snapshot and a set of floors.
var drainers drainerPool

type drainerPool struct{ byCluster sync.Map }

func (p *drainerPool) of(client *kube.Client) *drainer.Drainer {
	d, _ := p.byCluster.LoadOrStore(client.ID, drainer.New(context.Background(), client))
	return d.(*drainer.Drainer)
}
