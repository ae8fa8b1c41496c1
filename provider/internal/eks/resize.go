package eks

import (
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// A managed group is resized through its Auto Scaling group, as the cluster autoscaler does.

// Grow raises a group's size.
func (f *Fleet) Grow(ctx context.Context, g cloud.Group, size int) error {
	return f.account.Grow(ctx, g, size)
}

// Remove terminates one instance, and shrinks its group by it.
func (f *Fleet) Remove(ctx context.Context, g cloud.Group, instance string) error {
	return f.account.Remove(ctx, g, instance)
}

// Bound gives a group its bounds. EKS takes no change to one that is not ACTIVE, and learns of it later.
func (f *Fleet) Bound(ctx context.Context, g cloud.Group, least, most int) error {
	if !g.Active() {
		return f.account.BoundScaling(ctx, g, least, most)
	}
	return f.account.BoundNodeGroup(ctx, g, least, most)
}
