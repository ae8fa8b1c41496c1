package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// previewBudget bounds what a preview waits for a cluster that does not answer.
const previewBudget = 7 * time.Second

// previewRoll says how a roll will go. It writes nothing and never fails.
func (c *component) previewRoll(ctx context.Context) {
	reading, cancel := context.WithTimeout(ctx, previewBudget)
	defer cancel()
	var forecast *report.Standing
	var warnings []string
	var quotaErr error
	switch {
	case c.skipping():
		warnings = append(warnings, "drain.skip is set: EKS will drain every old node at once, and end what is left after five minutes.")
	case c.account == nil || !c.clusterKnown || c.site().Cluster.Name == "":
		warnings = append(warnings, "The cluster was not looked at, because the way to reach it is not known yet.")
	default:
		var reads sync.WaitGroup
		reads.Go(func() { _, quotaErr = c.quota.Admit(reading, c.site(), c.owner, c.family, c.family.FailedAttempts()) })
		forecast, warnings = c.forecast(reading)
		reads.Wait()
	}
	if quotaErr != nil {
		warnings = append(warnings, "This would stop the roll before it began: "+quotaErr.Error())
	}
	if len(c.changed([]naming.Input{{Path: "nodeRoleArn"}})) > 0 {
		warnings = append(warnings, "nodeRoleArn changes: pods that use the node's role get the new one's permissions as they move. "+
			"When the old group is deleted, self-managed nodes that share its role can lose their aws-auth entry.")
	}

	c.engine.log(ctx, diag.Info, c.urn, c.summary(forecast))
	for _, warning := range warnings {
		c.warn(ctx, warning)
	}
}

func (c *component) summary(forecast *report.Standing) string {
	causes := c.causes()
	if len(causes) == 0 {
		causes = []string{"its replacement was asked for"}
	}
	lines := []string{fmt.Sprintf("%s will roll onto a new group: %s.", cmp.Or(c.pastGroup().Name, c.req.GetName()), strings.Join(causes, ", "))}

	old := 0
	for _, g := range c.family.Standing() {
		old += g.Desired
	}
	if len(c.family) == 0 {
		old, _ = c.liveSize()
	}
	if size := c.startingSize(); size.IsNumber() && !size.Secret() {
		lines = append(lines, fmt.Sprintf("  Nodes: %d now, %d in the new group, %d at the peak.", old, number(size), old+number(size)))
	}
	if !c.skipping() {
		lines = append(lines, report.Pace(c.settings.Pace(old), c.settings.PauseAfter, forecast)...)
	}
	return strings.Join(lines, "\n")
}

func (c *component) startingSize() property.Value {
	if size, _ := c.size(); !size.IsNull() {
		return size
	}
	return at(c.inputs, "scalingConfig.desiredSize")
}

func (c *component) forecast(ctx context.Context) (forecast *report.Standing, warnings []string) {
	client, err := c.connect(ctx)
	if err != nil {
		return nil, []string{"This would stop the roll before it began: " + err.Error()}
	}
	old := c.family.Standing()
	if len(old.In(c.site().Cluster)) < len(old) {
		return nil, []string{"clusterName changes: pods cannot follow to another cluster, so the roll stops unless they fit on other nodes of the old one."}
	}
	prospect := c.prospect(ctx)
	planned := drain.Roll{Options: c.settings.Options, Runner: drainer.ThisRunner()}
	if planned.Old, err = roll.Describe(ctx, c.account, old); err != nil {
		return nil, []string{"This would stop the roll before any pod moved: " + err.Error()}
	}
	var cni string
	err = drainer.New(ctx, client).Inspect(ctx, planned.Groups, func(cluster *snapshot.Cluster) {
		forecast = new(drain.Predict(cluster, planned, prospect, time.Now()))
		if images := cluster.Images("kube-system", "aws-node"); len(images) > 0 {
			cni = images[0]
		}
	})
	if err != nil {
		return nil, []string{"The cluster's pods were not looked at: " + err.Error()}
	}
	for _, finding := range advice.CheckCNI(c.adviceSubject(true), cni) {
		warnings = append(warnings, finding.Property+": "+finding.Message)
	}
	return forecast, append(warnings, forecast.Forecast(c.settings.Force)...)
}

var taintEffects = map[string]corev1.TaintEffect{
	"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute, "PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
}

// prospect describes the new nodes, or is nil while too little is known of them.
func (c *component) prospect(ctx context.Context) *drain.Prospect {
	for _, key := range []string{"labels", "taints", "amiType", "instanceTypes", "capacityType"} {
		// A forecast names taints, so it is not given secret ones.
		if value := c.inputs.Get(key); value.HasComputed() || key == "taints" && value.HasSecrets() {
			return nil
		}
	}
	var declared struct {
		Labels                   map[string]string
		Taints                   []struct{ Key, Value, Effect string }
		InstanceTypes, SubnetIDs []string
		AmiType, CapacityType    string
	}
	if transcode(plainMap(c.inputs), &declared) != nil {
		return nil
	}
	prospect := &drain.Prospect{
		Labels:   map[string]string{},
		Dropped:  slices.Collect(object(c.past.group.Get("labels")).Keys()),
		Choices:  map[string][]string{},
		Empty:    plain(c.startingSize()) == 0.0,
		SameSize: len(declared.InstanceTypes) == 1 && len(c.changed([]naming.Input{{Path: "instanceTypes"}, {Path: "diskSize", Sticky: true}})) == 0,
	}
	maps.Copy(prospect.Labels, declared.Labels)
	for label, value := range map[string]string{
		corev1.LabelArchStable: ami.Arch(declared.AmiType), corev1.LabelOSStable: ami.OS(declared.AmiType),
		"eks.amazonaws.com/capacityType": declared.CapacityType,
	} {
		if value != "" {
			prospect.Labels[label] = value
		}
	}
	for _, t := range declared.Taints {
		prospect.Taints = append(prospect.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: taintEffects[t.Effect]})
	}
	if len(declared.InstanceTypes) > 0 {
		prospect.Choices[corev1.LabelInstanceTypeStable] = declared.InstanceTypes
	}
	if !c.inputs.Get("subnetIds").HasComputed() {
		// Without an answer, the zones are taken to be those of the old nodes.
		if zones, err := c.account.Zones(ctx, c.region(), declared.SubnetIDs); err == nil && len(zones) > 0 {
			prospect.Choices[corev1.LabelTopologyZone] = zones
		}
	}
	return prospect
}
