// A node group that is replaced without an outage, and a workload on it.
package main

import (
	"github.com/eksroll/pulumi-eksroll/sdk/go/eksroll"
	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	policyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() { pulumi.Run(program) }

func program(ctx *pulumi.Context) error {
	cfg := config.New(ctx, "")
	var subnetIDs []string
	cfg.RequireObject("subnetIds", &subnetIDs)

	workers, err := eksroll.NewRollingNodeGroup(ctx, "workers", &eksroll.RollingNodeGroupArgs{
		ClusterName:   pulumi.String(cfg.Require("clusterName")),
		NodeRoleArn:   pulumi.String(cfg.Require("nodeRoleArn")),
		SubnetIds:     pulumi.ToStringArray(subnetIDs),
		InstanceTypes: pulumi.ToStringArray([]string{"t3.medium"}),
		ScalingConfig: eksroll.ScalingConfigArgs{MinSize: pulumi.Int(1), DesiredSize: pulumi.Int(3), MaxSize: pulumi.Int(6)},
		// This was "AL2_x86_64". Changing it is the whole migration.
		AmiType: pulumi.String("AL2023_x86_64_STANDARD"),
	})
	if err != nil {
		return err
	}
	ctx.Export("nodeGroupName", workers.NodeGroupName)

	labels := pulumi.StringMap{"app": pulumi.String("web")}
	selector := metav1.LabelSelectorArgs{MatchLabels: labels}

	_, err = appsv1.NewDeployment(ctx, "web", &appsv1.DeploymentArgs{
		Spec: appsv1.DeploymentSpecArgs{
			Replicas: pulumi.Int(3),
			Selector: selector,
			Template: corev1.PodTemplateSpecArgs{
				Metadata: metav1.ObjectMetaArgs{Labels: labels},
				Spec: corev1.PodSpecArgs{Containers: corev1.ContainerArray{corev1.ContainerArgs{
					Name:           pulumi.String("web"),
					Image:          pulumi.String("nginx:1.27"),
					ReadinessProbe: corev1.ProbeArgs{HttpGet: corev1.HTTPGetActionArgs{Path: pulumi.String("/"), Port: pulumi.Int(80)}},
				}}},
			},
		},
	}, pulumi.DependsOn([]pulumi.Resource{workers}))
	if err != nil {
		return err
	}

	// A roll never leaves fewer than two of these pods Ready.
	_, err = policyv1.NewPodDisruptionBudget(ctx, "web", &policyv1.PodDisruptionBudgetArgs{
		Spec: policyv1.PodDisruptionBudgetSpecArgs{MinAvailable: pulumi.Int(2), Selector: selector},
	})
	return err
}
