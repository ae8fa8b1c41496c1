package provider

import (
	"context"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// checkAdoptable refuses a plain group that is not safe to take over.
func (c *component) checkAdoptable(ctx context.Context) error {
	name := c.pastGroup().Name
	// State does not show whether a group is only read, but the engine knows what this run has declared so far.
	if _, err := c.engine.outputsOf(ctx, c.past.groupURN); err == nil {
		return fmt.Errorf("the group to adopt, %s, is one that the program still declares, as %s. If that is an aws.eks.NodeGroup, remove it. "+
			"If it is a NodeGroup.get, the group is not this stack's to adopt: give the component another name, and no adoptFrom", name, c.past.groupURN)
	}
	switch {
	case c.account == nil || c.skipping():
		return nil
	case c.live == nil:
		if err := c.checkAccount(ctx, c.pastGroup().ARN); err != nil {
			return err
		}
		return fmt.Errorf("the group to adopt, %s, is not in EKS. Run `pulumi refresh` first", name)
	case !c.live.Working() && !c.live.Updating():
		// If its own replacement failed, the working group already awaits deletion where we cannot see it.
		return fmt.Errorf("the group to adopt, %s, is %s. Get it ACTIVE as an aws.eks.NodeGroup first. If it is a failed replacement, "+
			"the group before it awaits deletion, and the next `pulumi up` of the plain resource deletes that one undrained", name, c.live.Condition())
	}
	return nil
}

// checkAdopted fails a preview in which the engine does not keep the group to adopt.
// An update goes on: by now the new group exists, and the old one needs its drain.
func (c *component) checkAdopted(group registered) error {
	if !c.past.adopting || !c.req.GetDryRun() || group.id != "" {
		return nil
	}
	return fmt.Errorf("this update would create a new group instead of adopting %s. The cause is one of these:\n"+
		"  the component has another AWS provider than the group had: pass the same one in the `providers` option\n"+
		"  the group is only read, by NodeGroup.get: give the component another name, and no adoptFrom\n"+
		"  --replace, `replaceWith` or `replacementTrigger` asks for it: adopt the group first, and replace it in the next update",
		c.pastGroup().Name)
}

// checkAccount fails if a group that the AWS provider manages is in another account than we act in.
// There we would find none of the component's groups, and take them all for gone.
func (c *component) checkAccount(ctx context.Context, groupARN string) error {
	group, theirs, ok := cloud.ParseGroupARN(groupARN)
	if !ok || c.account == nil || c.skipping() || c.live != nil && c.live.ARN == groupARN {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	// Without an answer, the Drain still fails for not finding the group.
	if ours, err := c.account.CallerAccount(ctx); err == nil && ours != theirs {
		return fmt.Errorf("providers: node group %s is in AWS account %s, but eksroll acts in account %s. It cannot see a provider "+
			"that comes from a custom resource as parent, a transform or envVarMappings. "+
			"Pass the AWS provider in the component's `providers` option, with its profile or role among its settings", group.Name, theirs, ours)
	}
	return nil
}
