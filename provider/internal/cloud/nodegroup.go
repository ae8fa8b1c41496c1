package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// GroupRef names a node group.
type GroupRef struct {
	Cluster ClusterRef
	Name    string
	Kind    Kind
}

// ParseGroupARN reads arn:aws:eks:<region>:<account>:nodegroup/<cluster>/<name>/<id>, or a SelfManagedARN.
func ParseGroupARN(text string) (ref GroupRef, account string, ok bool) {
	parsed, err := arn.Parse(text)
	parts := strings.Split(parsed.Resource, "/")
	if err != nil || len(parts) != 4 || parts[0] != "nodegroup" {
		return parseSelfManagedARN(text)
	}
	return GroupRef{Cluster: ClusterRef{parsed.Region, parts[1]}, Name: parts[2]}, parsed.AccountID, true
}

// Group is what DescribeNodegroup says, or an Auto Scaling group in the same terms.
type Group struct {
	GroupRef
	// ARN is a SelfManagedARN for that kind.
	ARN       string
	Status    ekstypes.NodegroupStatus
	Issues    []Issue
	CreatedAt time.Time
	// Desired lags the Auto Scaling group's own figure, which Capacity has.
	Desired, Min, Max    int
	Tags                 map[string]string
	TaintKeys, LabelKeys []string
	AutoScalingGroups    []string
	Blueprint
	Scaling
}

// Blueprint is what a group makes its nodes from. Two groups with equal ones have the same nodes.
type Blueprint struct {
	AMIType, ReleaseVersion, Version string
	CapacityType, NodeRole           string
	TemplateID, TemplateVersion      string
	TemplateName                     string
	DiskSize                         int
	InstanceTypes                    []string
	// Subnets are sorted.
	Subnets []string
	// Launching spells the rest of what a self-managed group launches from, for comparison alone.
	Launching string
}

// Issue is one of EKS's reasons for a status.
type Issue struct {
	Code    ekstypes.NodegroupIssueCode
	Message string
}

// Active reports whether EKS has finished with the group and found nothing wrong.
func (g Group) Active() bool { return g.Status == ekstypes.NodegroupStatusActive }

// Working reports whether EKS finds nothing wrong with the nodes that the group has. One
// that cannot launch more is DEGRADED until a launch succeeds, which on Spot may be never.
func (g Group) Working() bool {
	return g.Active() || g.Degraded() && g.LacksCapacity()
}

// Degraded reports whether EKS has found something wrong with a group that it once made. That can last for ever.
func (g Group) Degraded() bool { return g.Status == ekstypes.NodegroupStatusDegraded }

// ErrDegraded says that EKS has not taken a change to a DEGRADED group. No source says whether it ever does.
var ErrDegraded = errors.New("EKS takes no change to it while it is DEGRADED")

// LacksCapacity reports whether all that is wrong with a group is that it cannot launch instances.
func (g Group) LacksCapacity() bool {
	otherTrouble := func(issue Issue) bool {
		return issue.Code != ekstypes.NodegroupIssueCodeAsgInstanceLaunchFailures &&
			issue.Code != ekstypes.NodegroupIssueCodeInstanceLimitExceeded &&
			issue.Code != ekstypes.NodegroupIssueCodeInsufficientFreeAddresses
	}
	return len(g.Issues) > 0 && !slices.ContainsFunc(g.Issues, otherTrouble)
}

// Creating reports whether EKS has yet to finish making the group.
func (g Group) Creating() bool { return g.Status == ekstypes.NodegroupStatusCreating }

// Updating reports whether EKS is changing the group, and refuses other changes meanwhile.
func (g Group) Updating() bool { return g.Status == ekstypes.NodegroupStatusUpdating }

// Deleting reports whether EKS is already taking the group away.
func (g Group) Deleting() bool { return g.Status == ekstypes.NodegroupStatusDeleting }

// CreateFailed reports whether EKS gave up on creating the group. Some of its nodes may have joined all the same.
func (g Group) CreateFailed() bool { return g.Status == ekstypes.NodegroupStatusCreateFailed }

// Failed reports whether the group is in a status that it never leaves.
func (g Group) Failed() bool {
	return g.CreateFailed() || g.Status == ekstypes.NodegroupStatusDeleteFailed
}

// Condition is the status together with EKS's reasons for it.
func (g Group) Condition() string {
	if len(g.Issues) == 0 {
		return string(g.Status)
	}
	reasons := make([]string, len(g.Issues))
	for i, issue := range g.Issues {
		reasons[i] = fmt.Sprintf("%s: %s", issue.Code, issue.Message)
	}
	return fmt.Sprintf("%s (%s)", g.Status, strings.Join(reasons, "; "))
}

// Group describes a node group.
func (a *Account) Group(ctx context.Context, ref GroupRef) (Group, error) {
	out, err := a.eks(ref.Cluster.Region).DescribeNodegroup(ctx,
		&eks.DescribeNodegroupInput{ClusterName: &ref.Cluster.Name, NodegroupName: &ref.Name})
	if err != nil {
		return Group{}, explain(err, "eks:DescribeNodegroup", "node group "+ref.Name)
	}
	ng := out.Nodegroup
	g := Group{
		GroupRef: ref, ARN: aws.ToString(ng.NodegroupArn), Status: ng.Status, CreatedAt: aws.ToTime(ng.CreatedAt),
		Tags: map[string]string{}, Blueprint: blueprintOf(ng),
	}
	maps.Copy(g.Tags, ng.Tags)
	if s := ng.ScalingConfig; s != nil {
		g.Desired, g.Min, g.Max = int(aws.ToInt32(s.DesiredSize)), int(aws.ToInt32(s.MinSize)), int(aws.ToInt32(s.MaxSize))
	}
	if ng.Health != nil {
		for _, issue := range ng.Health.Issues {
			g.Issues = append(g.Issues, Issue{issue.Code, aws.ToString(issue.Message)})
		}
	}
	g.LabelKeys = slices.Sorted(maps.Keys(ng.Labels))
	for _, taint := range ng.Taints {
		g.TaintKeys = append(g.TaintKeys, aws.ToString(taint.Key))
	}
	if ng.Resources != nil {
		for _, asg := range ng.Resources.AutoScalingGroups {
			g.AutoScalingGroups = append(g.AutoScalingGroups, aws.ToString(asg.Name))
		}
	}
	return g, nil
}

func blueprintOf(ng *ekstypes.Nodegroup) Blueprint {
	b := Blueprint{
		AMIType: string(ng.AmiType), ReleaseVersion: aws.ToString(ng.ReleaseVersion), Version: aws.ToString(ng.Version),
		CapacityType: string(ng.CapacityType), NodeRole: aws.ToString(ng.NodeRole), DiskSize: int(aws.ToInt32(ng.DiskSize)),
		InstanceTypes: ng.InstanceTypes, Subnets: slices.Sorted(slices.Values(ng.Subnets)),
	}
	if t := ng.LaunchTemplate; t != nil {
		b.TemplateID, b.TemplateName, b.TemplateVersion = aws.ToString(t.Id), aws.ToString(t.Name), aws.ToString(t.Version)
	}
	return b
}

// GroupNames lists a cluster's node groups.
func (a *Account) GroupNames(ctx context.Context, cluster ClusterRef) ([]string, error) {
	var names []string
	pages := eks.NewListNodegroupsPaginator(a.eks(cluster.Region), &eks.ListNodegroupsInput{ClusterName: &cluster.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "eks:ListNodegroups", "cluster "+cluster.Name)
		}
		names = append(names, page.Nodegroups...)
	}
	return names, nil
}

// DeleteGroup has EKS begin to delete a node group, with whatever is on it.
func (a *Account) DeleteGroup(ctx context.Context, ref GroupRef) error {
	_, err := a.eks(ref.Cluster.Region).DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &ref.Cluster.Name, NodegroupName: &ref.Name})
	return explain(err, "eks:DeleteNodegroup", "node group "+ref.Name)
}

// Tag sets those of the tags that the group does not have yet.
func (a *Account) Tag(ctx context.Context, g Group, tags map[string]string) error {
	changed := map[string]string{}
	for key, value := range tags {
		if g.Tags[key] != value {
			changed[key] = value
		}
	}
	if len(changed) == 0 {
		return nil
	}
	_, err := a.eks(g.Cluster.Region).TagResource(ctx, &eks.TagResourceInput{ResourceArn: &g.ARN, Tags: changed})
	return explain(err, "eks:TagResource", "node group "+g.Name)
}

// Untag removes a tag.
func (a *Account) Untag(ctx context.Context, g Group, key string) error {
	_, err := a.eks(g.Cluster.Region).UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &g.ARN, TagKeys: []string{key}})
	return explain(err, "eks:UntagResource", "node group "+g.Name)
}

// Taint has EKS put a NoSchedule taint on the group's nodes, and on any that join later.
func (a *Account) Taint(ctx context.Context, g Group, key string) error {
	return a.updateTaints(ctx, g, ekstypes.UpdateTaintsPayload{AddOrUpdateTaints: noSchedule(key)})
}

// Untaint undoes Taint.
func (a *Account) Untaint(ctx context.Context, g Group, key string) error {
	return a.updateTaints(ctx, g, ekstypes.UpdateTaintsPayload{RemoveTaints: noSchedule(key)})
}

func noSchedule(key string) []ekstypes.Taint {
	return []ekstypes.Taint{{Key: &key, Value: aws.String("true"), Effect: ekstypes.TaintEffectNoSchedule}}
}

func (a *Account) updateTaints(ctx context.Context, g Group, change ekstypes.UpdateTaintsPayload) error {
	return a.updateConfig(ctx, g, eks.UpdateNodegroupConfigInput{Taints: &change})
}

// updateTimeout is the AWS provider's own.
const updateTimeout = time.Hour

// updateConfig returns when EKS has made a change. Expect ErrDegraded for such a group.
func (a *Account) updateConfig(ctx context.Context, g Group, change eks.UpdateNodegroupConfigInput) error {
	err := a.awaitUpdate(ctx, g, change)
	hasOtherCause := ctx.Err() != nil || errors.Is(err, ErrDenied) || errors.Is(err, ErrExpired) || errors.Is(err, ErrNotFound)
	if err != nil && g.Degraded() && !hasOtherCause {
		return fmt.Errorf("%w: %w", ErrDegraded, err)
	}
	return err
}

// awaitUpdate asks about the update itself, because one that fails leaves the group's status as it was.
func (a *Account) awaitUpdate(ctx context.Context, g Group, change eks.UpdateNodegroupConfigInput) error {
	client, subject := a.eks(g.Cluster.Region), "node group "+g.Name
	change.ClusterName, change.NodegroupName = &g.Cluster.Name, &g.Name
	begun, err := client.UpdateNodegroupConfig(ctx, &change)
	if err != nil {
		return explain(err, "eks:UpdateNodegroupConfig", subject)
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, updateTimeout, true, func(ctx context.Context) (bool, error) {
		out, err := client.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &g.Cluster.Name, NodegroupName: &g.Name, UpdateId: begun.Update.Id})
		if err != nil {
			return false, explain(err, "eks:DescribeUpdate", subject)
		}
		if status := out.Update.Status; status == ekstypes.UpdateStatusInProgress || status == ekstypes.UpdateStatusSuccessful {
			return status == ekstypes.UpdateStatusSuccessful, nil
		}
		reasons := []string{string(out.Update.Status)}
		for _, e := range out.Update.Errors {
			reasons = append(reasons, aws.ToString(e.ErrorMessage))
		}
		return false, fmt.Errorf("EKS could not update %s: %s", subject, strings.Join(reasons, ": "))
	})
}
