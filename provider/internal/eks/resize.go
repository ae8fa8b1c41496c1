package eks

import (
	"context"
	"errors"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// A managed group is resized through its Auto Scaling group, as the cluster autoscaler does.

// Bound gives a group its bounds. EKS takes no change to one that is not ACTIVE, and learns of it later.
func (f *Fleet) Bound(ctx context.Context, g cloud.Group, least, most int) error {
	if !g.Active() {
		return f.account.BoundScaling(ctx, g, least, most)
	}
	return f.account.BoundNodeGroup(ctx, g, least, most)
}

// Trim lowers a group's size to the instances that it has.
func (f *Fleet) Trim(ctx context.Context, g cloud.Group) error {
	return ignoreNotFound(f.account.Trim(ctx, g))
}

// Vacate has a group end all its instances, and reports whether they are gone, as far as IAM lets that be seen.
func (f *Fleet) Vacate(ctx context.Context, g cloud.Group) (gone bool, err error) {
	switch {
	case g.Updating():
		return false, nil
	case !mayTakeChanges(g):
		return f.account.VacateScaling(ctx, g)
	}
	capacity, err := f.Capacity(ctx, g)
	if err != nil && !errors.Is(err, cloud.ErrDenied) {
		return false, err
	}
	if g.Desired > 0 || capacity.Desired > 0 {
		if err := f.account.VacateNodeGroup(ctx, g); !errors.Is(err, cloud.ErrDegraded) {
			return false, err
		}
		return f.account.VacateScaling(ctx, g)
	}
	return len(capacity.Instances) == 0, nil
}
