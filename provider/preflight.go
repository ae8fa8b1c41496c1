package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

const (
	// Advice is not worth a wait.
	adviceBudget = 2 * time.Second
	// EKS takes up to ten minutes to delete a group.
	deletionBudget = 20 * time.Minute
)

// preflight fails, before anything is created, if the group or the roll is sure to.
func (c *component) preflight(ctx context.Context) error {
	if err := c.checkDesiredSize(ctx); err != nil {
		return err
	}
	if c.holding() {
		if held := c.heldEdits(); len(held) > 0 {
			c.warn(ctx, "This run only takes the group over, and touches no node. The next `pulumi up` applies the change to "+strings.Join(held, ", ")+".")
		}
		return nil
	}
	rolling := len(c.causes()) > 0
	creating := rolling || c.past.groupURN == ""
	if creating || len(c.changed(naming.Versions())) > 0 {
		c.facts = c.adviceFacts(ctx, creating)
		var refusals []error
		for _, finding := range advice.Check(c.adviceSubject(creating), c.facts) {
			if message := finding.Property + ": " + finding.Message; finding.Refused {
				refusals = append(refusals, errors.New(message))
			} else {
				c.warn(ctx, message)
			}
		}
		if len(refusals) > 0 {
			return errors.Join(refusals...)
		}
	}
	if !rolling {
		return nil
	}
	c.warnOfInheritance(ctx)
	if c.skipping() {
		return nil
	}
	if err := c.checkRoomForTags(); err != nil {
		return err
	}
	if c.req.GetDryRun() {
		return nil // a preview checks after the engine has said that it is a roll, and only warns
	}
	client, err := c.connect(ctx)
	if err == nil {
		c.discardFailedAttempts(ctx, client)
		err = c.claimQuota(ctx)
	}
	if err != nil {
		return fmt.Errorf("the roll has not begun: %w", err)
	}
	return nil
}

// claimQuota waits for discarded groups to go only if the roll needs their slots.
func (c *component) claimQuota(ctx context.Context) error {
	certain, err := c.quota.Admit(ctx, c.site(), c.owner, c.family, nil)
	if err != nil && len(c.discarded) > 0 {
		waiting, cancel := context.WithTimeout(ctx, deletionBudget)
		defer cancel()
		if err := roll.AwaitGone(waiting, c.account, c.discarded); err != nil {
			return err
		}
		certain, err = c.quota.Admit(ctx, c.site(), c.owner, c.family, c.discarded)
	}
	if !certain {
		return nil
	}
	return err
}

// checkRoomForTags comes first because the program cannot edit a group that has been replaced.
func (c *component) checkRoomForTags() error {
	if c.live == nil || c.live.Failed() || c.takingOver() {
		return nil // never stand in the way of a retry or a revert
	}
	count := 0
	for key := range c.live.Tags {
		if !strings.HasPrefix(key, lineage.TagPrefix) {
			count++
		}
	}
	// The new group needs the same room, or it could not be rolled back.
	if count = max(count, object(c.inputs.Get("tags")).Len()); count > lineage.MaxUserTags {
		return fmt.Errorf("tags: there are %d, and a roll needs room for its own. "+
			"Bring them down to %d, the provider's defaultTags included, in an update that does not replace the group", count, lineage.MaxUserTags)
	}
	return nil
}

// site is the cluster that the program puts the group in.
func (c *component) site() roll.Site {
	site := roll.Site{
		Account:    c.account,
		Cluster:    cloud.ClusterRef{Region: c.region(), Name: text(c.inputs.Get("clusterName"))},
		Kubeconfig: c.access.Kubernetes,
	}
	if c.live != nil && c.past.drainMember().Cluster == site.Cluster {
		site.ID = text(c.past.drain.Get("clusterId"))
	}
	return site
}

func (c *component) connect(ctx context.Context) (*kube.Client, error) {
	site := c.site()
	return site.Connect(ctx, c.settings.Options, c.family.In(site.Cluster))
}

func (c *component) adviceSubject(creating bool) advice.Group {
	// Advice quotes these values, so it gets none that is secret. An ignored one applies only to a new group.
	public := func(path string) string {
		if value := at(c.inputs, path); !value.Secret() && (creating || !covers(c.req.GetIgnoreChanges(), path)) {
			return text(value)
		}
		return ""
	}
	given := func(path string) bool { return !at(c.inputs, path).IsNull() && !at(c.inputs, path).IsComputed() }
	var kept string
	if creating {
		kept = c.keptAMIType()
	}
	return advice.Group{
		AMIType: cmp.Or(kept, public("amiType")), AMITypeKept: kept != "", PriorAMIType: text(c.past.group.Get("amiType")),
		Version: public("version"), ReleaseVersion: public("releaseVersion"),
		HasDiskSize: number(c.inputs.Get("diskSize")) > 0, HasRemoteAccess: given("remoteAccess"),
		HasLaunchTemplate: !c.inputs.Get("launchTemplate").IsNull(), LaunchTemplateVersion: public("launchTemplate.version"),
	}
}

// adviceFacts leaves out what it cannot read: the cluster or the template may be made by this very run.
func (c *component) adviceFacts(ctx context.Context, creating bool) advice.Facts {
	facts := advice.Facts{Creating: creating}
	if c.account == nil {
		return facts
	}
	budget := adviceBudget
	if c.past.exists() && !c.req.GetDryRun() {
		budget = optionalReadBudget // what a replacement inherits depends on the answers
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	var reads errgroup.Group
	if site := c.site(); site.Cluster.Name != "" {
		reads.Go(func() error {
			cluster, err := c.account.Cluster(ctx, site.Cluster)
			facts.ClusterVersion = cluster.Version
			return err
		})
	}
	id, name, version := text(at(c.inputs, "launchTemplate.id")), text(at(c.inputs, "launchTemplate.name")), text(at(c.inputs, "launchTemplate.version"))
	if cmp.Or(id, name) != "" && version != "" {
		reads.Go(func() error {
			template, err := c.account.LaunchTemplate(ctx, c.region(), id, name, version)
			if err == nil {
				facts.Template = new(advice.Template(template))
			}
			return err
		})
	}
	_ = reads.Wait()
	return facts
}
