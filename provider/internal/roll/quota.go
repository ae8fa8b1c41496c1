package roll

import (
	"context"
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// CheckQuota fails when a roll could not be finished or undone for want of node
// groups. certain is false when the quota could not be read, and the default was assumed.
func (s Site) CheckQuota(ctx context.Context, family Family) (certain bool, err error) {
	names, err := s.Account.GroupNames(ctx, s.Cluster)
	if err != nil {
		return false, ignoreNotFound(err)
	}
	quota, err := s.Account.GroupQuota(ctx, s.Cluster.Region)
	if certain = err == nil; !certain {
		quota = cloud.DefaultGroupQuota
	}
	free := quota - len(names)
	standing := family.In(s.Cluster).Standing()
	underWay := len(standing) > 1 || slices.ContainsFunc(standing, cloud.Group.Failed)
	usage := fmt.Sprintf("cluster %s has %d of the %d node groups that its quota allows", s.Cluster.Name, len(names), quota)
	switch {
	case free < 0 && !certain, free >= 2, free == 1 && underWay:
		return certain, nil
	case underWay:
		return certain, fmt.Errorf("%s, and this attempt needs one more. Delete the failed group in EKS (this component has %v) and run `pulumi up --refresh`, "+
			"or raise the quota L-6D54EA21", usage, standing.Names())
	default:
		return certain, fmt.Errorf("%s. A roll needs two free: one for the new group and one to revert onto. "+
			"Delete a group, or raise the quota L-6D54EA21", usage)
	}
}
