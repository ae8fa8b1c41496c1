// Command migrate runs one stage of a migration through the Automation API, and prints the stack's
// outputs. The argument is the stage, in JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/pulumi/pulumi-aws/sdk/v7/go/aws/eks"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksroll/pulumi-eksroll/sdk/go/eksroll"
)

type stage struct {
	Stack                             string
	MinAvailable                      int
	Drain                             struct{ StallTimeout string }
	Rolling                           bool
	AMIType, ClusterName, NodeRoleARN string
	SubnetIDs                         []string
}

func main() {
	if err := up(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func up(ctx context.Context, argument string) error {
	var s stage
	if err := json.Unmarshal([]byte(argument), &s); err != nil {
		return err
	}
	stack, err := auto.UpsertStackInlineSource(ctx, s.Stack, "shop", s.program, auto.WorkDir("."))
	if err != nil {
		return err
	}
	result, err := stack.Up(ctx, optup.ProgressStreams(os.Stderr))
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result.Outputs)
}

func (s stage) program(ctx *pulumi.Context) error {
	if !s.Rolling {
		return s.plainGroup(ctx) // until the adoption, the stack must know nothing of eksroll
	}
	ctx.Export("userData", eksroll.GetNodeUserDataOutput(ctx, eksroll.GetNodeUserDataOutputArgs{
		AmiType:    pulumi.String(s.AMIType),
		BeforeJoin: pulumi.ToSecret(pulumi.String("echo hello")).(pulumi.StringOutput),
	}).UserData())
	return s.rollingGroup(ctx)
}

func (s stage) plainGroup(ctx *pulumi.Context) error {
	group, err := eks.NewNodeGroup(ctx, "workers", &eks.NodeGroupArgs{
		ClusterName:   pulumi.String(s.ClusterName),
		NodeRoleArn:   pulumi.String(s.NodeRoleARN),
		SubnetIds:     pulumi.ToStringArray(s.SubnetIDs),
		AmiType:       pulumi.String(s.AMIType),
		ScalingConfig: eks.NodeGroupScalingConfigArgs{MinSize: pulumi.Int(1), DesiredSize: pulumi.Int(2), MaxSize: pulumi.Int(4)},
		UpdateConfig:  eks.NodeGroupUpdateConfigArgs{MaxUnavailable: pulumi.Int(2)},
		Labels:        pulumi.StringMap{"cost_center": pulumi.String("shop")},
		Taints:        eks.NodeGroupTaintArray{eks.NodeGroupTaintArgs{Key: pulumi.String("spare"), Effect: pulumi.String("PREFER_NO_SCHEDULE")}},
	})
	if err != nil {
		return err
	}
	ctx.Export("nodeGroupName", group.NodeGroupName)
	ctx.Export("desiredSize", group.ScalingConfig.DesiredSize())
	return s.budget(ctx, group.NodeGroupName)
}

// rollingGroup is plainGroup with the renames that docs/adopting.md lists.
func (s stage) rollingGroup(ctx *pulumi.Context) error {
	group, err := eksroll.NewRollingNodeGroup(ctx, "workers", &eksroll.RollingNodeGroupArgs{
		ClusterName:   pulumi.String(s.ClusterName),
		NodeRoleArn:   pulumi.String(s.NodeRoleARN),
		SubnetIds:     pulumi.ToStringArray(s.SubnetIDs),
		AmiType:       pulumi.String(s.AMIType),
		ScalingConfig: eksroll.ScalingConfigArgs{MinSize: pulumi.Int(1), DesiredSize: pulumi.Int(2), MaxSize: pulumi.Int(4)},
		UpdateConfig:  eksroll.UpdateConfigArgs{MaxUnavailable: pulumi.Int(2)},
		Labels:        pulumi.StringMap{"cost_center": pulumi.String("shop")},
		Taints:        eksroll.TaintArray{eksroll.TaintArgs{Key: pulumi.String("spare"), Effect: pulumi.String("PREFER_NO_SCHEDULE")}},
		Drain:         eksroll.DrainOptionsArgs{StallTimeout: pulumi.String(s.Drain.StallTimeout)},
	})
	if err != nil {
		return err
	}
	ctx.Export("nodeGroupName", group.NodeGroupName)
	ctx.Export("desiredSize", group.ScalingConfig.DesiredSize())
	return s.budget(ctx, group.NodeGroupName)
}

func (s stage) budget(ctx *pulumi.Context, group pulumi.Input) error {
	var budget struct{ pulumi.CustomResourceState }
	return ctx.RegisterResource("kubernetes:policy/v1:PodDisruptionBudget", "web", pulumi.Map{
		"metadata": pulumi.Map{"name": pulumi.String("web"), "annotations": pulumi.Map{"group": group}},
		"spec": pulumi.Map{
			"minAvailable": pulumi.Int(s.MinAvailable),
			"selector":     pulumi.Map{"matchLabels": pulumi.Map{"app": pulumi.String("web")}},
		},
	}, &budget)
}
