package sim

import (
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
)

const (
	kubernetesVersion = "1.32"
	instanceType      = "m5.xlarge"
	templateID        = "lt-1"
)

var subnets = []string{"subnet-" + zones[0], "subnet-" + zones[1], "subnet-" + zones[2]}

// amiTypes has a managed group's for each Component.Image.
var amiTypes = []string{1: "AL2_x86_64", 2: "AL2023_x86_64_STANDARD", 3: "BOTTLEROCKET_x86_64", 4: "AL2023_ARM_64_STANDARD"}

func (g *group) nodegroupARN() string {
	return "arn:aws:eks:" + region + ":" + accountID + ":nodegroup/" + clusterName + "/" + g.name + "/uuid"
}

// nodegroup applies a call to the managed group that it names, by its name or its ARN.
func (w *World) nodegroup(name string, apply func(*group) error) error {
	if parts := strings.Split(name, "/"); len(parts) == 4 {
		name = parts[2]
	}
	if g := w.groupNamed(name); g != nil && g.managed != nil {
		return apply(g)
	}
	return &types.ResourceNotFoundException{Message: new("No node group found for name: " + name + ".")}
}

func (w *World) serveEKS(input any) (any, error) {
	switch in := input.(type) {
	case *eks.DescribeClusterInput:
		// No request can reach this endpoint: the cluster is an http.RoundTripper.
		return &eks.DescribeClusterOutput{Cluster: &types.Cluster{
			Status: types.ClusterStatusActive, Endpoint: new("http://127.0.0.1"), Version: new(kubernetesVersion),
		}}, nil
	case *eks.ListNodegroupsInput:
		out := &eks.ListNodegroupsOutput{}
		for _, g := range filter(w.groups, func(g *group) bool { return g.managed != nil }) {
			out.Nodegroups = append(out.Nodegroups, g.name)
		}
		return out, nil
	case *eks.DescribeNodegroupInput:
		out := &eks.DescribeNodegroupOutput{}
		return out, w.nodegroup(*in.NodegroupName, func(g *group) error { out.Nodegroup = describeNodegroup(g); return nil })
	case *eks.DeleteNodegroupInput:
		return &eks.DeleteNodegroupOutput{}, w.nodegroup(*in.NodegroupName, func(g *group) error { w.deleteGroup(g); return nil })
	case *eks.TagResourceInput:
		return &eks.TagResourceOutput{}, w.nodegroup(*in.ResourceArn, func(g *group) error { maps.Copy(g.managed.tags, in.Tags); return nil })
	case *eks.UntagResourceInput:
		return &eks.UntagResourceOutput{}, w.nodegroup(*in.ResourceArn, func(g *group) error {
			for _, key := range in.TagKeys {
				delete(g.managed.tags, key)
			}
			return nil
		})
	case *eks.UpdateNodegroupConfigInput:
		out := &eks.UpdateNodegroupConfigOutput{Update: &types.Update{Id: new("update")}}
		return out, w.nodegroup(*in.NodegroupName, func(g *group) error { return w.updateConfig(g, in) })
	case *eks.DescribeUpdateInput:
		out := &eks.DescribeUpdateOutput{Update: &types.Update{Status: types.UpdateStatusSuccessful}}
		return out, w.nodegroup(*in.NodegroupName, func(g *group) error {
			if g.managed.status == types.NodegroupStatusUpdating {
				out.Update.Status = types.UpdateStatusInProgress
			}
			return nil
		})
	}
	return nil, errNotMine
}

func (w *World) updateConfig(g *group, in *eks.UpdateNodegroupConfigInput) error {
	if s, has := in.ScalingConfig, g.managed.sizes; s != nil {
		return w.updateSizes(g, [3]int{sizeOr(s.MinSize, has[0]), sizeOr(s.DesiredSize, has[1]), sizeOr(s.MaxSize, has[2])})
	}
	return w.updateNodegroup(g, func() {
		for _, t := range in.Taints.AddOrUpdateTaints {
			w.setGroupTaint(g, corev1.Taint{Key: *t.Key, Value: *t.Value, Effect: corev1.TaintEffectNoSchedule}, true)
		}
		for _, t := range in.Taints.RemoveTaints {
			w.setGroupTaint(g, corev1.Taint{Key: *t.Key}, false)
		}
	})
}

func describeNodegroup(g *group) *types.Nodegroup {
	m := g.managed
	described := &types.Nodegroup{
		NodegroupName: &g.name, NodegroupArn: new(g.nodegroupARN()), Status: m.status, CreatedAt: &g.created, Tags: maps.Clone(m.tags),
		AmiType: types.AMITypes(amiTypes[g.image]), Version: new(kubernetesVersion), ReleaseVersion: new(releaseOf(g.image)),
		CapacityType: types.CapacityTypesOnDemand, InstanceTypes: []string{instanceType}, DiskSize: new(int32(20)), NodeRole: &g.role, Subnets: subnets,
		Labels: map[string]string{PoolLabel: g.pool, OursLabel: "true"},
		ScalingConfig: &types.NodegroupScalingConfig{
			MinSize: new(int32(m.sizes[0])), DesiredSize: new(int32(m.sizes[1])), MaxSize: new(int32(m.sizes[2])),
		},
		Resources: &types.NodegroupResources{AutoScalingGroups: []types.AutoScalingGroup{{Name: new(g.scalingName())}}},
	}
	if m.issue != "" {
		described.Health = &types.NodegroupHealth{Issues: []types.Issue{{Code: m.issue, Message: new("the instances did not come up")}}}
	}
	for _, t := range m.taints {
		described.Taints = append(described.Taints, types.Taint{Key: &t.Key, Value: &t.Value, Effect: types.TaintEffectNoSchedule})
	}
	return described
}

func releaseOf(image int) string {
	return []string{1: "1.32.0-20250103", 2: "1.32.0-20250103", 3: "1.34.0-18d04e52"}[image]
}
