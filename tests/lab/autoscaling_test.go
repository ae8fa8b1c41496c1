package lab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// operator makes the calls of someone who handles groups without Pulumi.
type operator struct {
	*lab.Lab
	t       *testing.T
	eks     *eks.Client
	scaling *autoscaling.Client
}

func operate(t *testing.T, options lab.Options) operator {
	t.Helper()
	l := lab.NewWith(t, options)
	config := awsConfig(l.AWS.URL, awssim.Admin)
	return operator{l, t, eks.NewFromConfig(config), autoscaling.NewFromConfig(config)}
}

// create makes a managed group in three zones, and returns it once its creation has ended.
func (o operator) create(name string, least, size int32) awssim.Group {
	o.t.Helper()
	_, err := o.eks.CreateNodegroup(o.t.Context(), &eks.CreateNodegroupInput{
		ClusterName: &o.Name, NodegroupName: &name, NodeRole: new("role"), Subnets: []string{"subnet-a", "subnet-b", "subnet-c"},
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: &least, DesiredSize: &size, MaxSize: new(int32(10))},
	})
	require.NoError(o.t, err)
	o.Eventually("the creation to end", func() bool { return o.group(name).Status != "CREATING" })
	return o.group(name)
}

func (o operator) group(name string) awssim.Group {
	groups := o.EKS.Groups()
	return groups[slices.IndexFunc(groups, func(g awssim.Group) bool { return g.Name == name })]
}

func (o operator) terminate(id string, decrement bool) error {
	_, err := o.scaling.TerminateInstanceInAutoScalingGroup(o.t.Context(),
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement})
	return err
}

func (o operator) setDesired(g awssim.Group, size int32) {
	o.t.Helper()
	_, err := o.scaling.SetDesiredCapacity(o.t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &g.ASG.Name, DesiredCapacity: &size})
	require.NoError(o.t, err)
}

func (o operator) suspend(g awssim.Group, processes ...string) error {
	_, err := o.scaling.SuspendProcesses(o.t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &g.ASG.Name, ScalingProcesses: processes})
	return err
}

func (o operator) resume(g awssim.Group) {
	o.t.Helper()
	_, err := o.scaling.ResumeProcesses(o.t.Context(), &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &g.ASG.Name})
	require.NoError(o.t, err)
}

func (o operator) awaitNodes(count int) {
	o.t.Helper()
	o.Eventually("the nodes to number as many as wanted", func() bool { return len(o.Nodes()) == count })
}

func TestTerminatingOneInstance(t *testing.T) {
	t.Parallel()
	o := operate(t, lab.Options{TerminationHook: time.Hour})
	g := o.create("workers", 2, 3)
	first, second := g.ASG.Instances[0], g.ASG.Instances[1]
	o.Mark()

	require.NoError(t, o.terminate(first.ID, true))
	require.ErrorContains(t, o.terminate(first.ID, true), "ValidationError")
	require.ErrorContains(t, o.terminate("i-unknown", true), "ValidationError")
	require.ErrorContains(t, o.terminate(second.ID, true), "min size")
	require.Equal(t, 2, o.Group().Scaling.Desired)

	require.NoError(t, o.terminate(second.ID, false))
	o.awaitNodes(4)
	instances := o.Group().ASG.Instances
	require.Equal(t, awssim.TerminatingWait, instances[0].State)
	require.Equal(t, first.Zone, instances[3].Zone, "the first of the emptiest zones")
	require.Equal(t, 4, o.PeakInstances())
	require.Positive(t, o.NodeSeconds())
	require.Len(t, o.Terminations(), 2)
	o.ExpectInstancesEmptyWhenTerminated()
}

func TestScalingInAndRebalancingKnowNothingOfPods(t *testing.T) {
	t.Parallel()
	o := operate(t, lab.Options{})
	g := o.create("workers", 0, 6)
	busy := g.Nodes[4]
	o.BarePod("debug", func(w *lab.Workload) { w.Pod.Spec.NodeName = busy })
	o.Mark()

	require.NoError(t, o.suspend(g, "AZRebalance"))
	o.setDesired(g, 5)
	require.Equal(t, []string{"default/debug"}, o.Terminations()[0].Pods)
	require.NoError(t, o.terminate(g.ASG.Instances[1].ID, true)) // which empties the second zone
	o.awaitNodes(4)
	require.Equal(t, []string{"AZRebalance"}, o.Group().ASG.Suspended)
	require.Len(t, o.Terminations(), 2)

	o.resume(g)
	o.Eventually("a rebalance", func() bool { return len(o.Terminations()) == 3 })
	require.Equal(t, awssim.ScaledIn, o.Terminations()[2].Cause)
	require.Equal(t, g.ASG.Instances[1].Zone, o.Group().ASG.Instances[4].Zone)

	require.ErrorContains(t, o.suspend(g, "Rebalance"), "ValidationError")
	o.AWS.Deny("autoscaling:SuspendProcesses")
	require.ErrorContains(t, o.suspend(g, "Rebalance"), "AccessDenied")
}

func TestEKSLagsAndImposesWhatItIsSent(t *testing.T) {
	t.Parallel()
	o := operate(t, lab.Options{})
	g := o.create("workers", 1, 1)
	reported := func() *ekstypes.NodegroupScalingConfig {
		out, err := o.eks.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: &o.Name, NodegroupName: &g.Name})
		require.NoError(t, err)
		return out.Nodegroup.ScalingConfig
	}
	update := func(in eks.UpdateNodegroupConfigInput) {
		in.ClusterName, in.NodegroupName = &o.Name, &g.Name
		_, err := o.eks.UpdateNodegroupConfig(t.Context(), &in)
		require.NoError(t, err)
		o.Eventually("the update to end", func() bool { return o.Group().Status == "ACTIVE" })
	}

	_, err := o.scaling.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.ASG.Name, MinSize: new(int32(2))})
	require.NoError(t, err)
	stale := reported()
	require.EqualValues(t, 1, *stale.DesiredSize)
	update(eks.UpdateNodegroupConfigInput{Labels: &ekstypes.UpdateLabelsPayload{AddOrUpdateLabels: map[string]string{"team": "shop"}}})
	require.Equal(t, awssim.Scaling{Min: 2, Desired: 2, Max: 10}, o.Group().Scaling)
	o.Eventually("EKS to notice", func() bool { return *reported().DesiredSize == 2 })

	update(eks.UpdateNodegroupConfigInput{ScalingConfig: stale})
	require.Len(t, o.Nodes(), 1)
}

func TestAFullAccount(t *testing.T) {
	t.Parallel()
	o := operate(t, lab.Options{})
	o.AWS.LimitInstances(3)
	old := o.create("old", 0, 2)

	failed := o.create("new", 0, 2)
	require.Equal(t, "CREATE_FAILED", failed.Status)
	require.Contains(t, failed.Health.Issues[0].Message, "VcpuLimitExceeded")
	require.Len(t, failed.Nodes, 1)

	o.setDesired(old, 3)
	require.Equal(t, "DEGRADED", o.group("old").Status)
	o.EKS.Delete("new")
	o.Eventually("a retry to succeed", func() bool { return o.Group().Status == "ACTIVE" })
	require.Len(t, o.Group().Nodes, 3)
	require.Equal(t, 3, o.PeakInstances())
}

func TestDescribingAutoScalingGroups(t *testing.T) {
	t.Parallel()
	o := operate(t, lab.Options{})
	for _, name := range []string{"a", "b", "c", "d"} {
		o.create(name, 0, 1)
	}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(o.scaling, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []asgtypes.Filter{{Name: new("tag:eks:nodegroup-name"), Values: []string{"a", "b", "d"}}},
	})
	var described []asgtypes.AutoScalingGroup
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		require.Less(t, len(page.AutoScalingGroups), 3)
		described = append(described, page.AutoScalingGroups...)
	}
	require.Len(t, described, 3)
	last := described[2]
	require.Equal(t, o.group("d").ASG.ARN, *last.AutoScalingGroupARN)
	require.Len(t, last.AvailabilityZones, 3)
	require.Equal(t, "aws:///"+*last.Instances[0].AvailabilityZone+"/"+*last.Instances[0].InstanceId, o.Nodes("d")[0].Spec.ProviderID)
}
