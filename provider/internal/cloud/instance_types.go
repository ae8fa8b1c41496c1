package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// InstanceSize is what an instance type has, before the system takes its share.
type InstanceSize struct{ CPUs, MemoryMiB, NvidiaGPUs int64 }

// SmallestOf gives the least of each resource among some instance types.
func (a *Account) SmallestOf(ctx context.Context, region string, types []string) (least InstanceSize, err error) {
	in := &ec2.DescribeInstanceTypesInput{}
	for _, name := range types {
		in.InstanceTypes = append(in.InstanceTypes, ec2types.InstanceType(name))
	}
	for pages := ec2.NewDescribeInstanceTypesPaginator(ec2.NewFromConfig(a.in(region, "ec2")), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return least, explain(err, "ec2:DescribeInstanceTypes", "the new group's instance types")
		}
		for _, info := range page.InstanceTypes {
			size := sizeOf(info)
			if least == (InstanceSize{}) {
				least = size
			}
			least = InstanceSize{min(least.CPUs, size.CPUs), min(least.MemoryMiB, size.MemoryMiB), min(least.NvidiaGPUs, size.NvidiaGPUs)}
		}
	}
	return least, nil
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
