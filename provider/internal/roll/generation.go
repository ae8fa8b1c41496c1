package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// Generation is one group, with the settings of the run that last declared it.
// As JSON it is the Drain's inputs, so its field names are part of the state format.
type Generation struct {
	ARN      string   `json:"groupArn"`
	Owner    string   `json:"owner"`
	Access   Access   `json:"access"`
	Settings Settings `json:"settings"`
	// Retained is true when Pulumi will forget the group instead of deleting it.
	Retained             bool              `json:"retained,omitempty"`
	AutoScalingGroupTags map[string]string `json:"autoScalingGroupTags,omitempty"`
	Predecessors         []Predecessor     `json:"predecessors,omitempty"`
}

// Settings are the `drain` input and the pace.
type Settings struct {
	drain.Options
	Timeout time.Duration `json:"timeout,omitempty"`
	Skip    bool          `json:"skip,omitempty"`
}

// Record is what a generation's arrival leaves for its retirement.
type Record struct {
	ClusterID string `json:"clusterId,omitempty"`
	// Tagged is true when the group had the owner's tag, as an adopted one has not.
	Tagged bool `json:"tagged,omitempty"`
	// Marked is true when drain.skip ended a roll, and so left its marks on this group's nodes.
	Marked bool `json:"marked,omitempty"`
}

// EKS has no watch.
const pollInterval = 3 * time.Second

// handover is the work between a successor and the groups that it relieves.
type handover struct {
	account *cloud.Account
	options drain.Options
	log     drain.Log
	// successor is nil when no group takes pods from the old ones' cluster.
	successor *cloud.Group
}

func (h handover) withoutSuccessor() handover {
	h.successor = nil
	return h
}

// run takes the old groups of the client's cluster to a goal.
func (h handover) run(ctx context.Context, client *kube.Client, old Family, goal drain.Goal) error {
	roll := drain.Roll{Old: old.Names(), Goal: goal, Options: h.options}
	if h.successor == nil {
		return drain.Run(ctx, client, roll, nil, h.log)
	}
	first, err := h.describeSuccessor(ctx)
	if err != nil {
		return err
	}
	roll.New = &first
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan drain.Successor)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if latest, err := h.describeSuccessor(ctx); err == nil {
			select {
			case updates <- latest:
			case <-ctx.Done():
			}
		}
	}, pollInterval)
	return drain.Run(ctx, client, roll, updates, h.log)
}

func (h handover) describeSuccessor(ctx context.Context) (drain.Successor, error) {
	g, err := h.account.Group(ctx, h.successor.GroupRef)
	s := drain.Successor{Name: h.successor.Name, Desired: g.Desired, Max: g.Max}
	switch {
	case errors.Is(err, cloud.ErrNotFound) || g.Deleting():
		s.Trouble, s.Lost = "gone from EKS; `pulumi up --refresh` makes another", true
	case err != nil:
		return s, err
	case WasTornDown(g):
		s.Trouble, s.Lost = "being torn down", true
	case !g.Active():
		s.Trouble, s.Lost = g.Condition(), g.Failed()
	}
	return s, nil
}

// fence waits for a healthy successor, then closes the old groups to new pods.
func (h handover) fence(ctx context.Context, client *kube.Client, old Family) error {
	if err := h.run(ctx, client, old, drain.Prepare); err != nil {
		return err
	}
	return h.taint(ctx, old)
}

// taint covers the nodes that an autoscaler adds while nothing of ours is running.
// EKS takes no change to a group that is not ACTIVE; the cordons must do for those.
func (h handover) taint(ctx context.Context, old Family) error {
	for _, g := range old {
		if g.Active() && !slices.Contains(g.TaintKeys, drain.RetiringTaint) {
			err := ignoreNotFound(h.account.Taint(ctx, g, drain.RetiringTaint))
			if busy := new(ekstypes.ResourceInUseException); err != nil && !errors.As(err, &busy) {
				return err
			}
		}
	}
	return nil
}

// empty drains the old groups, and waits until EKS will let them be deleted.
func (h handover) empty(ctx context.Context, client *kube.Client, old Family, goal drain.Goal) error {
	if err := h.run(ctx, client, old, goal); err != nil {
		return err
	}
	for _, g := range old {
		err := wait.PollUntilContextTimeout(ctx, time.Second, h.options.StallTimeout, true, func(ctx context.Context) (bool, error) {
			latest, err := h.account.Group(ctx, g.GroupRef)
			return !latest.Updating(), ignoreNotFound(err)
		})
		if err != nil {
			return fmt.Errorf("%s is drained, but EKS is still updating it; run `pulumi up` again: %w", g.Name, err)
		}
	}
	return nil
}

func (h handover) setStage(ctx context.Context, g cloud.Group, stage string) error {
	return ignoreNotFound(h.account.Tag(ctx, g, map[string]string{stageTag: stage}))
}

// AbandonedWarning tells the user about a group that is theirs to delete.
func AbandonedWarning(g cloud.Group) string {
	return fmt.Sprintf("node group %s is drained but still running, and Pulumi will not delete it. To delete it: "+
		"aws eks delete-nodegroup --region %s --cluster-name %s --nodegroup-name %s", g.Name, g.Cluster.Region, g.Cluster.Name, g.Name)
}
