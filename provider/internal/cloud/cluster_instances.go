package cloud

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Instance is one that runs for a cluster. Group is empty if it is in none, as Karpenter's are.
type Instance struct{ ID, Group string }

// ClusterInstances lists those that are tagged as a cluster's. It returns ErrNotFound if the cluster is gone.
func (a *Account) ClusterInstances(ctx context.Context, ref ClusterRef) (instances []Instance, err error) {
	if _, err := a.Cluster(ctx, ref); err != nil {
		return nil, err
	}
	in := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: new("tag-key"), Values: []string{ClusterTag + ref.Name}},
		{Name: new("instance-state-name"), Values: []string{"pending", "running"}},
	}}
	for pages := ec2.NewDescribeInstancesPaginator(ec2.NewFromConfig(a.in(ref.Region, "ec2")), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ec2:DescribeInstances", "the instances of cluster "+ref.Name)
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				tags := map[string]string{}
				for _, tag := range instance.Tags {
					tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
				}
				group := cmp.Or(tags["eks:nodegroup-name"], tags["aws:autoscaling:groupName"])
				instances = append(instances, Instance{aws.ToString(instance.InstanceId), group})
			}
		}
	}
	return instances, nil
}
