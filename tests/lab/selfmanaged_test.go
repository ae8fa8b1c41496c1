package lab_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func onBothProviders(t *testing.T, story func(*testing.T, operator)) {
	t.Parallel()
	for name, v7 := range map[string]bool{"v6": false, "v7": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, operate(t, lab.Options{AWSv7: v7}))
		})
	}
}

func TestAPlainAutoScalingGroupDrainsNothing(t *testing.T) {
	onBothProviders(t, func(t *testing.T, o operator) {
		stack := o.Stack().Set("workers", o.AutoScalingGroup())
		stack.Up().Succeeds()
		first := o.Group()
		require.Regexp(t, `^workers-[0-9a-f]{7}$`, first.Name)
		o.Deployment("web", 3, lab.OnePerNode)
		listed, err := o.eks.ListNodegroups(t.Context(), &eks.ListNodegroupsInput{ClusterName: &o.Name})
		require.NoError(t, err)
		require.Empty(t, listed.Nodegroups)

		stack.Edit("workers", "launchTemplate.version", "2").Edit("workers", "desiredCapacity", 4).Up().Succeeds()
		var versions []string
		for _, node := range o.Nodes(first.Name) {
			require.NotContains(t, node.Labels, awssim.GroupLabel)
			versions = append(versions, node.Labels[awssim.TemplateVersionLabel])
		}
		require.Equal(t, []string{"1", "1", "1", "2"}, versions)

		o.Mark()
		stack.Edit("workers", "namePrefix", "pool-").Up().Succeeds()
		require.Regexp(t, `^pool-\w{26}$`, o.Group().Name)
		require.Equal(t, 8, o.PeakInstances())
		require.Len(t, o.Deletions()[0].Pods, 3)
		require.Zero(t, o.Record("web").Fewest())
		stack.Preview("--refresh", "--expect-no-changes").Succeeds()

		o.Mark()
		stack.Edit("workers", "namePrefix", nil).Edit("workers", "name", "static").Up().Succeeds()
		require.Equal(t, 4, o.PeakInstances(), "a static name deletes first")
	})
}

func TestAnAutoScalingGroupWithEverything(t *testing.T) {
	onBothProviders(t, func(t *testing.T, o operator) {
		targets, classic := o.AWS.AddTargetGroup("web"), o.AWS.AddLoadBalancer("legacy")
		heal := o.EKS.Break(awssim.UnhealthyTargets, awssim.AnyGroup)
		stack := o.Stack().Set("weighted", o.AutoScalingGroup().With("name", "weighted").With("launchTemplate", nil).
			With("desiredCapacity", 4).With("protectFromScaleIn", true).With("enabledMetrics", []string{"GroupMinSize"}).
			With("targetGroupArns", []string{targets}).With("loadBalancers", []string{classic}).
			With("suspendedProcesses", []string{"Launch"}).
			With("initialLifecycleHooks", []lab.Map{{"name": "handler", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}}).
			With("mixedInstancesPolicy.launchTemplate", lab.Map{
				"launchTemplateSpecification": lab.Map{"launchTemplateId": o.LaunchTemplate(), "version": "1"},
				"overrides":                   []lab.Map{{"instanceType": "m5.xlarge", "weightedCapacity": "2"}, {"instanceType": "m5.large", "weightedCapacity": "1"}},
			})).
			Set("warm", o.AutoScalingGroup().With("name", "warm").With("desiredCapacity", 1).With("warmPool.maxGroupPreparedCapacity", 3))
		stack.Up().Succeeds()
		stack.Preview("--refresh", "--expect-no-changes").Succeeds()
		require.Len(t, o.Nodes("weighted"), 2)
		require.Len(t, o.Nodes("warm"), 1)
		pool, err := o.scaling.DescribeWarmPool(t.Context(), &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: new("warm")})
		require.NoError(t, err)
		require.Len(t, pool.Instances, 2)

		config := awsConfig(o.AWS.URL, awssim.Admin)
		health := func() []string {
			modern, err := elbv2.NewFromConfig(config).DescribeTargetHealth(t.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &targets})
			require.NoError(t, err)
			old, err := elb.NewFromConfig(config).DescribeInstanceHealth(t.Context(), &elb.DescribeInstanceHealthInput{LoadBalancerName: &classic})
			require.NoError(t, err)
			return []string{string(modern.TargetHealthDescriptions[0].TargetHealth.State), *old.InstanceStates[0].State}
		}
		o.Eventually("unhealthy targets", func() bool { return slices.Equal(health(), []string{"unhealthy", "OutOfService"}) })
		heal()
		o.Eventually("healthy targets", func() bool { return slices.Equal(health(), []string{"healthy", "InService"}) })

		weighted := o.group("weighted")
		o.setDesired(weighted, 8)
		require.Len(t, o.group("weighted").ASG.Instances, 2, "Launch is suspended")
		o.setDesired(weighted, 0)
		require.Empty(t, o.Terminations(), "both are protected")
		require.NoError(t, o.terminate(weighted.ASG.Instances[0].ID, false))
		require.Equal(t, awssim.TerminatingWait, o.group("weighted").ASG.Instances[0].State)

		stack.Edit("weighted", "targetGroupArns", []string{o.AWS.AddTargetGroup("api")}).Edit("weighted", "loadBalancers", []string{}).
			Edit("weighted", "enabledMetrics", nil).Edit("weighted", "suspendedProcesses", nil).
			Edit("warm", "instanceRefresh.strategy", "Rolling").Edit("warm", "launchTemplate.version", "2").Up().Succeeds()
		o.Eventually("the refresh", func() bool {
			return slices.ContainsFunc(o.Terminations(), func(ended awssim.Termination) bool { return ended.Cause == awssim.Refreshed })
		})
		stack.Destroy().Succeeds()
		require.Empty(t, o.Nodes())
	})
}

func TestAutoScalingGroupsThatGoWrong(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	other := l.AddCluster("other")
	heal := other.EKS.Break(awssim.NeverJoin, awssim.OnTemplateVersion("1"))
	stack := l.Stack().Set("absent", other.AutoScalingGroup().With("forceDelete", true))
	stack.Up().Succeeds()
	require.Equal(t, awssim.InService, other.Group().ASG.Instances[0].State)
	require.Empty(t, other.Nodes())
	heal()
	l.Eventually("the nodes to join", func() bool { return len(other.Nodes()) == 3 })

	l.AWS.LimitInstances(4)
	stack.Set("short", l.AutoScalingGroup().With("namePrefix", "short-")).Up().Fails("VcpuLimitExceeded")
	groups := stack.Export().OfType(":Group")
	require.True(t, slices.ContainsFunc(groups, func(g lab.ResourceState) bool { return g.ID == l.Group().Name && len(g.InitErrors) > 0 }))
	stack.Destroy().Succeeds()
	require.Empty(t, slices.Concat(l.GroupNames(), other.GroupNames()))
}
