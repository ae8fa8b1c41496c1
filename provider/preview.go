package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// previewRoll says how a roll will go. It writes nothing and never fails.
func previewRoll(ctx context.Context, groups *nodeGroups, plan replace.Plan) {
	reading, cancel := context.WithTimeout(ctx, previewBudget)
	defer cancel()
	var forecast *report.Standing
	var warnings []string
	var quotaErr error
	switch {
	case groups.Skip:
		warnings = append(warnings, "drain.skip is set: EKS will drain every old node at once, and end what is left after five minutes.")
	case !groups.Surveyed || !groups.clusterKnown || groups.Cluster().Name == "":
		warnings = append(warnings, "The cluster was not looked at, because the way to reach it is not known yet.")
	default:
		var reads sync.WaitGroup
		reads.Go(func() { quotaErr = groups.previewQuota(reading) })
		prospect, subnets := prospectOf(groups.Request, plan.Outlook)
		forecast, warnings = groups.predict(reading, plan.Outlook.NewGroup, prospect, subnets)
		reads.Wait()
	}
	if quotaErr != nil {
		warnings = append(warnings, "This would stop the roll before it began: "+quotaErr.Error())
	}
	if plan.Outlook.RoleChanges {
		warnings = append(warnings, "nodeRoleArn changes: pods that use the node's role get the new one's permissions as they move. "+
			"When the old group is deleted, self-managed nodes that share its role can lose their aws-auth entry.")
	}

	groups.log.inform(ctx, summary(groups, plan, forecast))
	groups.log.warn(ctx, warnings...)
}

func summary(groups *nodeGroups, plan replace.Plan, forecast *report.Standing) string {
	reasons := plan.Reasons
	if len(reasons) == 0 {
		reasons = []string{"its replacement was asked for"}
	}
	lines := []string{fmt.Sprintf("%s will roll onto a new group: %s.", cmp.Or(groups.PriorGroup().Name, groups.Name), strings.Join(reasons, ", "))}

	old := plan.Outlook.OldNodes
	if size := plan.Outlook.StartingSize; size.IsNumber() && !size.Secret() {
		lines = append(lines, fmt.Sprintf("  Nodes: %d now, %d in the new group, %d at the peak.", old, value.Number(size), old+value.Number(size)))
	}
	if !groups.Skip {
		lines = append(lines, report.Pace(groups.settings.Pace(old), groups.settings.PauseAfter, forecast)...)
	}
	return strings.Join(lines, "\n")
}

// prospectOf describes the new nodes but for their zones, which follow from the subnets. It is nil
// while too little is known of them.
func prospectOf(r replace.Request, outlook replace.Outlook) (prospect *drain.Prospect, subnets []string) {
	for _, key := range []string{"labels", "taints", "amiType", "instanceTypes", "capacityType"} {
		// A forecast names taints, so it is not given secret ones.
		if v := r.Inputs.Get(key); v.HasComputed() || key == "taints" && v.HasSecrets() {
			return nil, nil
		}
	}
	var declared struct {
		Labels                   map[string]string
		Taints                   []struct{ Key, Value, Effect string }
		InstanceTypes, SubnetIDs []string
		AmiType, CapacityType    string
	}
	if value.Decode(r.Inputs, &declared) != nil {
		return nil, nil
	}
	prospect = &drain.Prospect{
		Labels:   map[string]string{},
		Dropped:  slices.Collect(value.Object(r.Prior.Group.Get("labels")).Keys()),
		Choices:  map[string][]string{},
		Empty:    value.Plain(outlook.StartingSize) == 0.0,
		SameSize: len(declared.InstanceTypes) == 1 && !outlook.NodeSizeChanges,
	}
	if size := outlook.StartingSize; size.IsNumber() && !size.Secret() {
		prospect.Size = value.Number(size)
	}
	if size := value.At(r.Inputs, "scalingConfig.maxSize"); size.IsNumber() && !size.Secret() {
		prospect.Max = value.Number(size)
	}
	maps.Copy(prospect.Labels, declared.Labels)
	for label, v := range map[string]string{
		corev1.LabelArchStable: ami.Arch(declared.AmiType), corev1.LabelOSStable: ami.OS(declared.AmiType),
		"eks.amazonaws.com/capacityType": declared.CapacityType,
	} {
		if v != "" {
			prospect.Labels[label] = v
		}
	}
	effects := map[string]corev1.TaintEffect{
		"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute, "PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
	}
	for _, t := range declared.Taints {
		prospect.Taints = append(prospect.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: effects[t.Effect]})
	}
	if len(declared.InstanceTypes) > 0 {
		prospect.Choices[corev1.LabelInstanceTypeStable] = declared.InstanceTypes
	}
	return prospect, declared.SubnetIDs
}
