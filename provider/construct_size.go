package provider

import (
	"context"
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

var bounds = []naming.Input{{Path: "scalingConfig.minSize"}, {Path: "scalingConfig.maxSize"}}

// size is the desiredSize to pass on, or null for the program's own. With keep,
// it applies only to a replacement.
func (c *component) size() (size property.Value, keep bool) {
	least, declared, most := at(c.inputs, "scalingConfig.minSize"), at(c.inputs, "scalingConfig.desiredSize"), at(c.inputs, "scalingConfig.maxSize")
	remembered := c.past.drain.Get("declaredSize")
	edited := !remembered.IsNull() && (declared.IsComputed() || number(declared) != number(remembered))
	if !c.past.exists() || edited && !c.holding() && !covers(c.req.GetIgnoreChanges(), "scalingConfig.desiredSize") {
		return property.Value{}, false
	}
	live, found := c.liveSize()
	if !found {
		return property.Value{}, false
	}
	if !least.IsNumber() || !most.IsNumber() {
		return unknown, false
	}
	// The provider sends all three sizes when one changes, and the one in state is stale.
	if keep = len(c.changed(bounds)) == 0; !keep && c.live != nil && len(c.causes()) == 0 {
		live = c.live.Desired // this group stays, whatever size an older one has
	}
	live = min(max(live, number(least)), number(most))
	// An update plan holds a run to the ignoreChanges of its preview, which may not have known sizes
	// that come from other resources. So ignore those only where it makes a difference.
	if len(c.req.GetInputDependencies()["scalingConfig"].GetUrns()) > 0 && live == number(at(c.past.group, "scalingConfig.desiredSize")) {
		keep = false
	}
	return property.New(float64(live)).WithSecret(declared.Secret()), keep
}

// liveSize is that of the largest generation standing, so that a revert has room for everything.
func (c *component) liveSize() (size int, found bool) {
	for _, g := range c.family.Standing() {
		size, found = max(size, g.Desired), true
	}
	if inState := at(c.past.group, "scalingConfig.desiredSize"); !found && inState.IsNumber() {
		return number(inState), true
	}
	return size, found
}

// sizeToRemember is what the next run compares desiredSize with, to tell an edit from an autoscaler's work.
func (c *component) sizeToRemember() property.Value {
	declared, remembered := at(c.inputs, "scalingConfig.desiredSize"), c.past.drain.Get("declaredSize")
	inState := at(c.past.group, "scalingConfig.desiredSize")
	switch {
	case !c.holding():
		return declared
	case !remembered.IsNull():
		return remembered
	case inState.IsNumber() && number(inState) < number(declared) && (c.live == nil || c.live.Desired < number(declared)):
		return inState // to grow is safe even if it is no edit; to shrink is not
	}
	return declared
}

// optionalReadBudget bounds a read that a run can do without. A private network may have no route to the service.
const optionalReadBudget = 5 * time.Second

// readLiveSizes puts the Auto Scaling groups' sizes in the place of EKS's, which lag behind an
// autoscaler. To send a lagging size back would end nodes undrained.
func (c *component) readLiveSizes(ctx context.Context) {
	needed, budget := len(c.causes())+len(c.changed(bounds)) > 0 && !c.holding(), adviceBudget
	if needed {
		budget = optionalReadBudget
	}
	reading, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	for i, g := range c.family {
		capacity, err := c.account.Capacity(reading, g)
		if err != nil {
			if needed {
				c.warn(ctx, "scalingConfig: the live size is taken from EKS, which can lag behind an autoscaler: "+err.Error())
			}
			return
		}
		if capacity.Desired == 0 {
			continue // as for an Auto Scaling group that is missing; to err on the large side ends no node
		}
		c.family[i].Desired = capacity.Desired
		if c.live != nil && c.live.ARN == g.ARN {
			c.live.Desired = capacity.Desired
		}
	}
}

// checkDesiredSize refuses a size that EKS would. While the live size stands in for it, it does no harm.
func (c *component) checkDesiredSize(ctx context.Context) error {
	least, desired, most := at(c.inputs, "scalingConfig.minSize"), at(c.inputs, "scalingConfig.desiredSize"), at(c.inputs, "scalingConfig.maxSize")
	outside := desired.IsNumber() && (least.IsNumber() && number(desired) < number(least) || most.IsNumber() && number(desired) > number(most))
	if !outside || c.past.exists() && covers(c.req.GetIgnoreChanges(), "scalingConfig.desiredSize") {
		return nil
	}
	if size, _ := c.size(); size.IsNull() {
		return errors.New("scalingConfig.desiredSize: must be from minSize to maxSize. Change it, or the bounds")
	}
	c.warn(ctx, "scalingConfig.desiredSize: it is outside minSize and maxSize. The group keeps its live size, within the bounds, "+
		"but could not be created from this program. Bring it within them")
	return nil
}
