package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These steps ask EKS what none of its documents says.

// linger gives EKS time to undo what the first wave has done behind its back.
func (w *world) linger(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(10 * w.Minute):
	}
	return ctx.Err()
}

// keepsSizes holds the old group to the minimum that waves give it, which is below the program's.
func (w *world) keepsSizes(_ context.Context, now []group) error {
	before, after := w.earlier(now[0]).liveSizes, now[0].liveSizes
	return expect(after == before && after[0] == 0, "The old group's sizes were %v, and are %v.", before, after)
}

func (w *world) endsInTime(context.Context, []group) error {
	took := w.endings.longest()
	return expect(took < 15*w.Minute, "One took %s. For waves, raise drain.stallTimeout above that.", took.Round(time.Second))
}

// sicken gives an old node, for a time, the condition that EKS repairs soonest: after ten minutes.
func (w *world) sicken(ctx context.Context) error {
	found, err := w.nodesOf(ctx, w.before[0].running, "")
	if err != nil || len(found) == 0 {
		return cmp.Or(err, errors.New("the old group has no node"))
	}
	patch := func(condition properties) error {
		condition["type"] = "AcceleratedHardwareReady"
		body, _ := json.Marshal(properties{"status": properties{"conditions": []properties{condition}}}) // of text and a time
		_, err := w.kube.CoreV1().Nodes().PatchStatus(ctx, found[0].Name, body)
		return err
	}
	if err := patch(properties{"status": corev1.ConditionFalse, "reason": "EksrollTrial", "lastTransitionTime": metav1.Now()}); err != nil {
		return err
	}
	w.await(ctx, 20*w.Minute, func(now []group) bool { return w.wasRepaired(ctx, now) == nil })
	if err := patch(properties{"$patch": "delete"}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (w *world) wasRepaired(_ context.Context, now []group) error {
	stays := func(id string) bool { return slices.Contains(now[0].running, id) }
	return expect(len(slices.DeleteFunc(slices.Clone(w.before[0].running), stays)) > 0, "The node stayed.")
}

// degrade takes a subnet from the Auto Scaling group, which EKS reports as AutoScalingGroupInvalidConfiguration.
func (w *world) degrade(ctx context.Context) error {
	if len(w.model.Subnets) < 2 {
		return nil
	}
	_, err := w.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &w.before[0].scalingGroup, VPCZoneIdentifier: new(strings.Join(w.model.Subnets[1:], ",")),
	})
	if err == nil {
		w.await(ctx, 20*w.Minute, func(now []group) bool { return now[0].degraded })
	}
	return err
}

// takesChangeWhileDegraded asks for the taint that a roll would. The group is destroyed next, so it stays as it is left.
func (w *world) takesChangeWhileDegraded(ctx context.Context, now []group) error {
	g := now[0]
	if !g.degraded {
		return fmt.Errorf("%s has not turned DEGRADED", g.name)
	}
	_, err := w.eks.UpdateNodegroupConfig(ctx, &eks.UpdateNodegroupConfigInput{ClusterName: &w.Cluster, NodegroupName: &g.name, Taints: &ekstypes.UpdateTaintsPayload{
		AddOrUpdateTaints: []ekstypes.Taint{{Key: new(retiringTaint), Effect: ekstypes.TaintEffectNoSchedule}},
	}})
	if errors.As(err, new(*ekstypes.ResourceInUseException)) || errors.As(err, new(*ekstypes.InvalidRequestException)) {
		return finding("It refuses the call.")
	} else if err != nil {
		return err
	}
	return expect(w.await(ctx, 10*w.Minute, func(now []group) bool { return now[0].tainted }), "It accepts the call, but the group gets no taint.")
}
