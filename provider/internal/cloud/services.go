package cloud

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// DefaultGroupQuota is how many node groups a cluster may have unless AWS raised the limit.
const DefaultGroupQuota = 30

// A private network often has no route to Service Quotas, and a roll can do without its answer.
const quotaTimeout = 5 * time.Second

// GroupQuota is how many node groups a cluster in the region may have.
func (a *Account) GroupQuota(ctx context.Context, region string) (int, error) {
	return a.quota(ctx, region, "eks", "L-6D54EA21", "the node group quota")
}

func (a *Account) quota(ctx context.Context, region, service, code, subject string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, quotaTimeout)
	defer cancel()
	out, err := servicequotas.NewFromConfig(a.in(region, "servicequotas")).GetServiceQuota(ctx,
		&servicequotas.GetServiceQuotaInput{ServiceCode: &service, QuotaCode: &code})
	if err != nil {
		return 0, explain(err, "servicequotas:GetServiceQuota", subject)
	}
	return int(aws.ToFloat64(out.Quota.Value)), nil
}

// Parameter reads an SSM parameter.
func (a *Account) Parameter(ctx context.Context, name string) (string, error) {
	out, err := ssm.NewFromConfig(a.in("", "ssm")).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return "", explain(err, "ssm:GetParameter", name)
	}
	return aws.ToString(out.Parameter.Value), nil
}

// TagAutoScalingGroups sets and removes tags on the Auto Scaling groups behind a node group.
func (a *Account) TagAutoScalingGroups(ctx context.Context, g Group, set map[string]string, remove []string) error {
	client := autoscaling.NewFromConfig(a.in(g.Cluster.Region, "autoscaling"))
	var setting, removing []asgtypes.Tag
	for _, name := range g.AutoScalingGroups {
		tag := asgtypes.Tag{ResourceId: &name, ResourceType: aws.String("auto-scaling-group")}
		for _, key := range remove {
			tag.Key = &key
			removing = append(removing, tag)
		}
		for key, value := range set {
			tag.Key, tag.Value, tag.PropagateAtLaunch = &key, &value, aws.Bool(false)
			setting = append(setting, tag)
		}
	}
	subject := "the Auto Scaling group of " + g.Name
	if len(removing) > 0 {
		if _, err := client.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: removing}); err != nil {
			return explain(err, "autoscaling:DeleteTags", subject)
		}
	}
	if len(setting) == 0 {
		return nil
	}
	_, err := client.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: setting})
	return explain(err, "autoscaling:CreateOrUpdateTags", subject)
}

// LaunchTemplate is the part of a launch template version that decides whether nodes join.
type LaunchTemplate struct {
	UserData     []byte
	ImageID      string
	InstanceType string
	HopLimit     int
	Version      string
	// HasMarket is true if it asks for Spot instances, or for a Capacity Block.
	HasMarket bool
	// Contents is equal for two versions that launch the same instances.
	Contents string
	// References holds the ids, ARNs or names of the resources that an instance needs, by what each is to it.
	References map[string][]string
}

// LaunchTemplate reads one version of a template, given its id or its name.
func (a *Account) LaunchTemplate(ctx context.Context, region, id, name, version string) (LaunchTemplate, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: optional(id), Versions: []string{version}}
	if id == "" {
		in.LaunchTemplateName = &name
	}
	out, err := ec2.NewFromConfig(a.in(region, "ec2")).DescribeLaunchTemplateVersions(ctx, in)
	if err != nil {
		return LaunchTemplate{}, explain(err, "ec2:DescribeLaunchTemplateVersions", "the launch template")
	}
	if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return LaunchTemplate{}, fmt.Errorf("that version of the launch template: %w", ErrNotFound)
	}
	data := out.LaunchTemplateVersions[0].LaunchTemplateData
	template := LaunchTemplate{InstanceType: string(data.InstanceType), ImageID: aws.ToString(data.ImageId), Version: fmt.Sprint(aws.ToInt64(out.LaunchTemplateVersions[0].VersionNumber))}
	contents, _ := json.Marshal(data) // it was read from XML
	template.Contents, template.References = string(contents), referencesOf(data)
	template.HasMarket = data.InstanceMarketOptions != nil
	if data.MetadataOptions != nil {
		template.HopLimit = int(aws.ToInt32(data.MetadataOptions.HttpPutResponseHopLimit))
	}
	template.UserData, err = base64.StdEncoding.DecodeString(aws.ToString(data.UserData))
	return template, err
}

func referencesOf(data *ec2types.ResponseLaunchTemplateData) map[string][]string {
	references := map[string][]string{}
	add := func(kind string, ids ...string) {
		for _, id := range ids {
			if id != "" {
				references[kind] = append(references[kind], id)
			}
		}
	}
	add("image", aws.ToString(data.ImageId))
	add("key pair", aws.ToString(data.KeyName))
	add("security group", data.SecurityGroupIds...)
	for _, nic := range data.NetworkInterfaces {
		add("security group", nic.Groups...)
		add("subnet", aws.ToString(nic.SubnetId))
	}
	for _, device := range data.BlockDeviceMappings {
		if device.Ebs != nil {
			add("KMS key", aws.ToString(device.Ebs.KmsKeyId))
			add("snapshot", aws.ToString(device.Ebs.SnapshotId))
		}
	}
	if profile := data.IamInstanceProfile; profile != nil {
		add("instance profile", aws.ToString(profile.Arn), aws.ToString(profile.Name))
	}
	if placement := data.Placement; placement != nil {
		add("placement group", aws.ToString(placement.GroupName))
	}
	return references
}

// Subnet is one, with its free IPv4 addresses.
type Subnet struct {
	ID, Zone string
	Free     int
}

// Subnets describes some.
func (a *Account) Subnets(ctx context.Context, region string, ids []string) (subnets []Subnet, err error) {
	out, err := ec2.NewFromConfig(a.in(region, "ec2")).DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: ids})
	if err != nil {
		return nil, explain(err, "ec2:DescribeSubnets", "the group's subnets")
	}
	for _, s := range out.Subnets {
		subnets = append(subnets, Subnet{aws.ToString(s.SubnetId), aws.ToString(s.AvailabilityZone), int(aws.ToInt32(s.AvailableIpAddressCount))})
	}
	return subnets, nil
}
