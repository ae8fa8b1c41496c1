package cloud

import (
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Usage is what one running instance takes of a region's limits.
type Usage struct {
	Instance, Type, Subnet string
	// Quota is the code of the one that its VCPUs count against, or "".
	Quota string
	VCPUs int
	// Addresses are those of its first interface, which the VPC CNI fills even on a node with no pod.
	Addresses int
}

// RegionUsage lists that of every instance.
func (a *Account) RegionUsage(ctx context.Context, region string) (usage []Usage, err error) {
	in := &ec2.DescribeInstancesInput{
		MaxResults: new(int32(1000)), Filters: []ec2types.Filter{{Name: new("instance-state-name"), Values: []string{"pending", "running"}}},
	}
	for pages := ec2.NewDescribeInstancesPaginator(ec2.NewFromConfig(a.in(region, "ec2")), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ec2:DescribeInstances", "the region's instances")
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				usage = append(usage, usageOf(instance))
			}
		}
	}
	return usage, nil
}

func usageOf(i ec2types.Instance) Usage {
	u := Usage{Instance: aws.ToString(i.InstanceId), Type: string(i.InstanceType), Subnet: aws.ToString(i.SubnetId)}
	spot, onOwnHost := i.InstanceLifecycle == ec2types.InstanceLifecycleTypeSpot, i.Placement != nil && i.Placement.Tenancy == ec2types.TenancyHost
	if i.CpuOptions != nil && !onOwnHost && (spot || i.InstanceLifecycle == "") {
		u.Quota, u.VCPUs = VCPUQuotaCode(u.Type, spot), int(aws.ToInt32(i.CpuOptions.CoreCount)*aws.ToInt32(i.CpuOptions.ThreadsPerCore))
	}
	for _, nic := range i.NetworkInterfaces {
		if nic.Attachment != nil && aws.ToInt32(nic.Attachment.DeviceIndex) == 0 {
			u.Addresses = max(u.Addresses, len(nic.PrivateIpAddresses)+16*min(len(nic.Ipv4Prefixes), 1))
		}
	}
	return u
}

var instanceFamily = regexp.MustCompile(`^[a-z]*`)

// VCPUQuotaCode names the quota of an instance type. It is "" for the rarer families, which are not checked.
func VCPUQuotaCode(instanceType string, spot bool) string {
	var onDemandCode, spotCode string
	switch family := instanceFamily.FindString(instanceType); {
	case len(family) == 1 && strings.Contains("acdhimrtz", family), family == "im", family == "is":
		onDemandCode, spotCode = "L-1216C47A", "L-34B43A08"
	case family == "g", family == "gr", family == "vt":
		onDemandCode, spotCode = "L-DB2E81BA", "L-3819A6DF"
	case family == "p":
		onDemandCode, spotCode = "L-417A185B", "L-7212CCBC"
	}
	if spot {
		return spotCode
	}
	return onDemandCode
}

// VCPUQuota reads one.
func (a *Account) VCPUQuota(ctx context.Context, region, code string) (int, error) {
	return a.quota(ctx, region, "ec2", code, "the vCPU quota")
}
