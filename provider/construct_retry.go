package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// discardFailedAttempts deletes the groups whose creation failed or was cut short, if they hold
// no pod. Pulumi would keep the former until some attempt succeeds, and the latter for ever.
func (c *component) discardFailedAttempts(ctx context.Context, client *kube.Client) {
	if c.req.GetRetainOnDelete() || c.req.GetProtect() {
		return
	}
	attempts := c.family.FailedAttempts()
	if !c.past.exists() {
		attempts = c.family.Standing().FirstAttempts()
	}
	for _, g := range attempts.In(c.site().Cluster) {
		if err := roll.Discard(ctx, c.account, client, c.owner, c.family, g); err != nil {
			c.warn(ctx, fmt.Sprintf("The earlier attempt %s is kept, and billed, for now: %v", g.Name, err))
			continue
		}
		c.inform(ctx, fmt.Sprintf("Deleting the earlier attempt %s, which holds no pod.", g.Name))
		c.discarded = append(c.discarded, g)
	}
}

// lastAttemptGone reports whether state names a failed group that a run has discarded, and then got no further.
func (c *component) lastAttemptGone() bool {
	return c.live == nil && c.account != nil && text(c.past.group.Get("status")) == "CREATE_FAILED"
}

// retryMark tells a retry's tags from the failed attempt's. The two may replace the
// same group, and the engine replaces nothing in which the AWS provider sees no change.
func (c *component) retryMark() []string {
	if !c.lastAttemptGone() && (c.live == nil || !c.live.Failed()) {
		return nil
	}
	return []string{"retry=" + naming.Hash(map[string]string{"after": c.pastGroup().Name})}
}

// replaces is the ARN of the generation that a new group follows, or null for the first. It passes
// over discarded attempts, because a group that no other replaces counts as unknown to Pulumi.
func (c *component) replaces() property.Value {
	before := c.pastGroup().ARN
	switch {
	case c.lastAttemptGone():
		before = text(object(c.past.group.Get("tags")).Get(lineage.ReplacesTag))
	case c.live == nil && before == "":
		before = c.pastGroup().Name
	case c.live != nil && c.live.Failed() && c.req.GetDryRun():
		return unknown // the update may discard it
	case c.live != nil:
		before = c.live.ARN
	}
	for range c.discarded {
		if i := slices.IndexFunc(c.discarded, func(g cloud.Group) bool { return g.ARN == before }); i >= 0 {
			before = c.discarded[i].Tags[lineage.ReplacesTag]
		}
	}
	if before == "" {
		return property.Value{}
	}
	return property.New(before)
}
