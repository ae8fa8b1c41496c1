package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// A roll knows a generation by one string, which must name its cluster and fit in a tag. An Auto
// Scaling group's ARN does neither, so this stands in for it:
//
//	asg:<region>:<account>:<cluster>:<uuid>:<name>
const selfManagedScheme = "asg"

// SelfManagedARN is what stands in for the ARN of an Auto Scaling group whose nodes are in a cluster. It is "" for any other ARN.
func SelfManagedARN(groupARN, cluster string) string {
	parsed, _ := arn.Parse(groupARN)
	rest, isGroup := strings.CutPrefix(parsed.Resource, "autoScalingGroup:")
	uuid, name, named := strings.Cut(rest, ":autoScalingGroupName/")
	if !isGroup || !named {
		return ""
	}
	return strings.Join([]string{selfManagedScheme, parsed.Region, parsed.AccountID, cluster, uuid, name}, ":")
}

func parseSelfManagedARN(text string) (ref GroupRef, account string, ok bool) {
	parts := strings.SplitN(text, ":", 6)
	if len(parts) != 6 || parts[0] != selfManagedScheme {
		return GroupRef{}, "", false
	}
	return GroupRef{Cluster: ClusterRef{parts[1], parts[3]}, Name: parts[5], Kind: SelfManaged}, parts[2], true
}

// Relabelled reports whether two such ARNs are one group's, in two clusters.
func Relabelled(before, now string) bool {
	from, to := strings.SplitN(before, ":", 6), strings.SplitN(now, ":", 6)
	return len(from) == 6 && len(to) == 6 && from[0] == selfManagedScheme && from[3] != to[3] && slices.Equal(from[4:], to[4:])
}

// ClusterTag and a cluster's name are the key by which self-managed nodes are usually marked as its own.
const ClusterTag = "kubernetes.io/cluster/"

// Scaling is what only a self-managed group tells.
type Scaling struct {
	// Nodes is the group's Capacity in instances. Desired and Launched are in its own units, which differ if it is Weighted.
	Nodes    Capacity
	Weighted bool
	// Launched is the capacity that is in service or on its way there.
	Launched int
	// Standby counts the instances that are in that state, and Unhealthy holds those in service that AWS has marked so.
	Standby   int
	Unhealthy []string
	// ChecksBalancers is true when an instance that fails its load balancer's check is marked unhealthy.
	ChecksBalancers bool
	// Suspended names the processes that are.
	Suspended []string
	// Propagated holds the keys of the tags that new instances get.
	Propagated  []string
	HasWarmPool bool
}

// Short reports whether a self-managed group has launched less than it should have.
func (g Group) Short() bool { return g.Kind == SelfManaged && g.Launched < g.Desired }

// GivenUp returns a self-managed group in the status in which EKS leaves one that it could not create.
func (g Group) GivenUp() Group {
	g.Status = ekstypes.NodegroupStatusCreateFailed
	return g
}

// SelfManagedGroup describes an Auto Scaling group. AWS does not know its cluster, which is taken from the reference.
func (a *Account) SelfManagedGroup(ctx context.Context, ref GroupRef) (Group, error) {
	subject := "Auto Scaling group " + ref.Name
	found, err := a.describeScaling(ctx, Group{GroupRef: ref}, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{ref.Name}})
	if err != nil {
		return Group{}, explain(err, "autoscaling:DescribeAutoScalingGroups", subject)
	}
	if len(found) == 0 {
		return Group{}, fmt.Errorf("%s: %w", subject, ErrNotFound)
	}
	return selfManagedGroup(found[0], ref.Cluster), nil
}

// SelfManagedGroups describes the Auto Scaling groups of a cluster's region that have a tag.
func (a *Account) SelfManagedGroups(ctx context.Context, cluster ClusterRef, key, value string) (groups []Group, err error) {
	found, err := a.describeScaling(ctx, Group{GroupRef: GroupRef{Cluster: cluster}},
		autoscaling.DescribeAutoScalingGroupsInput{Filters: []asgtypes.Filter{{Name: aws.String("tag:" + key), Values: []string{value}}}})
	for _, asg := range found {
		groups = append(groups, selfManagedGroup(asg, cluster))
	}
	return groups, explain(err, "autoscaling:DescribeAutoScalingGroups", "the groups with the tag "+key)
}

func selfManagedGroup(asg asgtypes.AutoScalingGroup, cluster ClusterRef) Group {
	name := aws.ToString(asg.AutoScalingGroupName)
	g := Group{
		GroupRef: GroupRef{Cluster: cluster, Name: name, Kind: SelfManaged},
		ARN:      SelfManagedARN(aws.ToString(asg.AutoScalingGroupARN), cluster.Name),
		Status:   ekstypes.NodegroupStatusActive, CreatedAt: aws.ToTime(asg.CreatedTime),
		Desired: int(aws.ToInt32(asg.DesiredCapacity)), Min: int(aws.ToInt32(asg.MinSize)), Max: int(aws.ToInt32(asg.MaxSize)),
		Tags: map[string]string{}, AutoScalingGroups: []string{name},
		Blueprint: selfManagedBlueprint(asg),
		Scaling:   scalingOf(asg),
	}
	if asg.Status != nil { // only a group that is being deleted has one
		g.Status = ekstypes.NodegroupStatusDeleting
	}
	for _, tag := range asg.Tags {
		g.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return g
}

func scalingOf(asg asgtypes.AutoScalingGroup) Scaling {
	s := Scaling{HasWarmPool: asg.WarmPoolConfiguration != nil}
	s.Nodes.Attachments, s.Nodes.Zones = attachmentsOf(asg), map[string]string{}
	s.ChecksBalancers = strings.Contains(aws.ToString(asg.HealthCheckType), "ELB")
	for _, tag := range asg.Tags {
		if aws.ToBool(tag.PropagateAtLaunch) {
			s.Propagated = append(s.Propagated, aws.ToString(tag.Key))
		}
	}
	for _, p := range asg.SuspendedProcesses {
		s.Suspended = append(s.Suspended, aws.ToString(p.ProcessName))
	}
	var weights []int
	for _, instance := range asg.Instances {
		id, state := aws.ToString(instance.InstanceId), instance.LifecycleState
		s.Nodes.Instances = append(s.Nodes.Instances, id)
		s.Nodes.Zones[id] = aws.ToString(instance.AvailabilityZone)
		switch {
		case isEnding(instance):
			s.Nodes.Ending = append(s.Nodes.Ending, id)
		case state == asgtypes.LifecycleStateStandby, state == asgtypes.LifecycleStateEnteringStandby:
			s.Standby++
		case state == asgtypes.LifecycleStateInService:
			s.Nodes.Serving = append(s.Nodes.Serving, id)
			if strings.EqualFold(aws.ToString(instance.HealthStatus), "Unhealthy") {
				s.Unhealthy = append(s.Unhealthy, id)
			}
			fallthrough
		case strings.HasPrefix(string(state), "Pending"):
			weight, _ := strconv.Atoi(aws.ToString(instance.WeightedCapacity))
			weights = append(weights, max(weight, 1))
			s.Launched, s.Weighted = s.Launched+max(weight, 1), s.Weighted || weight > 1
		}
	}
	// Under weights, what has yet to be launched is taken to be of the smallest kind so far.
	s.Nodes.Desired = int(aws.ToInt32(asg.DesiredCapacity))
	if s.Weighted {
		missing, smallest := max(0, s.Nodes.Desired-s.Launched), slices.Min(weights)
		s.Nodes.Desired = len(weights) + (missing+smallest-1)/smallest
	}
	return s
}

func selfManagedBlueprint(asg asgtypes.AutoScalingGroup) Blueprint {
	template := cmp.Or(asg.LaunchTemplate, &asgtypes.LaunchTemplateSpecification{})
	var policy []any
	if mixed := asg.MixedInstancesPolicy; mixed != nil && mixed.LaunchTemplate != nil {
		template, policy = cmp.Or(mixed.LaunchTemplate.LaunchTemplateSpecification, template), []any{mixed.LaunchTemplate.Overrides, mixed.InstancesDistribution}
	}
	rest, _ := json.Marshal([]any{asg.LaunchConfigurationName, policy, asg.PlacementGroup}) // these were read from XML
	return Blueprint{
		TemplateID: aws.ToString(template.LaunchTemplateId), TemplateName: aws.ToString(template.LaunchTemplateName),
		TemplateVersion: aws.ToString(template.Version),
		Subnets:         slices.Sorted(strings.FieldsFuncSeq(aws.ToString(asg.VPCZoneIdentifier), func(r rune) bool { return r == ',' })),
		Launching:       string(rest),
	}
}

// TagSelfManagedGroup sets one tag. Unlike ours, it may be one that new instances get.
func (a *Account) TagSelfManagedGroup(ctx context.Context, g Group, key, value string, propagate bool) error {
	tag := asgtypes.Tag{ResourceId: &g.Name, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: &propagate}
	_, err := a.scaling(g).CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []asgtypes.Tag{tag}})
	return explainScaling(err, "CreateOrUpdateTags", g)
}

// MarkHealthy takes back AWS's verdict on an instance. One that still fails its checks is marked again.
func (a *Account) MarkHealthy(ctx context.Context, g Group, instance string) error {
	_, err := a.scaling(g).SetInstanceHealth(ctx, &autoscaling.SetInstanceHealthInput{InstanceId: &instance, HealthStatus: new("Healthy")})
	return explainScaling(err, "SetInstanceHealth", g)
}

// WarmInstances returns the id of every instance in a group's warm pool.
func (a *Account) WarmInstances(ctx context.Context, g Group) (ids []string, err error) {
	pages := autoscaling.NewDescribeWarmPoolPaginator(a.scaling(g), &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &g.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "autoscaling:DescribeWarmPool", "Auto Scaling group "+g.Name)
		}
		for _, instance := range page.Instances {
			ids = append(ids, aws.ToString(instance.InstanceId))
		}
	}
	return ids, nil
}

// DeleteSelfManagedGroup has AWS begin to delete an Auto Scaling group, with its instances and whatever is on them.
func (a *Account) DeleteSelfManagedGroup(ctx context.Context, ref GroupRef) error {
	_, err := a.scaling(Group{GroupRef: ref}).DeleteAutoScalingGroup(ctx,
		&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &ref.Name, ForceDelete: aws.Bool(true)})
	return explain(err, "autoscaling:DeleteAutoScalingGroup", "Auto Scaling group "+ref.Name)
}
