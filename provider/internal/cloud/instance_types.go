package cloud

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// InstanceSize is what an instance type has, before the system takes its share.
type InstanceSize struct{ CPUs, MemoryMiB, NvidiaGPUs int64 }

// InstanceType is one, as EC2 describes it.
type InstanceType struct {
	Name string
	InstanceSize
	// Arch is its kubernetes.io/arch, or "" if EC2 names none that EKS runs.
	Arch string
}

// InstanceTypes describes some.
func (a *Account) InstanceTypes(ctx context.Context, region string, names []string) (types []InstanceType, err error) {
	in := &ec2.DescribeInstanceTypesInput{}
	for _, name := range names {
		in.InstanceTypes = append(in.InstanceTypes, ec2types.InstanceType(name))
	}
	for pages := ec2.NewDescribeInstanceTypesPaginator(ec2.NewFromConfig(a.in(region, "ec2")), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ec2:DescribeInstanceTypes", "the new group's instance types")
		}
		for _, info := range page.InstanceTypes {
			types = append(types, InstanceType{string(info.InstanceType), sizeOf(info), archOf(info.ProcessorInfo)})
		}
	}
	return types, nil
}

// Smallest gives the least of each resource among some instance types.
func Smallest(types []InstanceType) (least InstanceSize) {
	for i, t := range types {
		if i == 0 {
			least = t.InstanceSize
		}
		least = InstanceSize{min(least.CPUs, t.CPUs), min(least.MemoryMiB, t.MemoryMiB), min(least.NvidiaGPUs, t.NvidiaGPUs)}
	}
	return least
}

// ZonesThatOffer lists the availability zones in which any of some instance types can be launched.
func (a *Account) ZonesThatOffer(ctx context.Context, region string, names []string) (zones []string, err error) {
	in := &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: ec2types.LocationTypeAvailabilityZone, Filters: []ec2types.Filter{{Name: new("instance-type"), Values: names}},
	}
	for pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(ec2.NewFromConfig(a.in(region, "ec2")), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ec2:DescribeInstanceTypeOfferings", "the new group's instance types")
		}
		for _, offering := range page.InstanceTypeOfferings {
			zones = append(zones, aws.ToString(offering.Location))
		}
	}
	return zones, nil
}

func archOf(processor *ec2types.ProcessorInfo) string {
	switch {
	case processor == nil:
	case slices.Contains(processor.SupportedArchitectures, ec2types.ArchitectureTypeArm64):
		return "arm64"
	case slices.Contains(processor.SupportedArchitectures, ec2types.ArchitectureTypeX8664):
		return "amd64"
	}
	return ""
}

func sizeOf(info ec2types.InstanceTypeInfo) (size InstanceSize) {
	if info.VCpuInfo != nil && info.MemoryInfo != nil {
		size.CPUs, size.MemoryMiB = int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus)), aws.ToInt64(info.MemoryInfo.SizeInMiB)
	}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			if aws.ToString(gpu.Manufacturer) == "NVIDIA" {
				size.NvidiaGPUs += int64(aws.ToInt32(gpu.Count))
			}
		}
	}
	return size
}
