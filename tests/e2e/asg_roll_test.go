package e2e

// RollingAutoScalingGroup: the same roll for self-managed nodes.

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

const asgType = "aws:autoscaling/group:Group"

var asgDrainURN = lab.URN("workers", lab.RollingASGType, drainType)

// selfManaged begins with a RollingAutoScalingGroup of three nodes, and the given properties as path, value, ...
func selfManaged(t *testing.T, properties ...any) *story {
	t.Helper()
	s := begin(t, lab.Options{})
	return s.deploy(with(s.RollingAutoScalingGroup(), properties...))
}

// onVersion edits the launch template's version, and any other properties.
func (s *story) onVersion(version string, properties ...any) *lab.Stack {
	s.edit("launchTemplate.version", version)
	return s.edit(properties...)
}

// expectOnVersion checks the promises once a roll is over, and begins the next part of the story.
func (s *story) expectOnVersion(version string) {
	s.t.Helper()
	require.NotEqual(s.t, s.first, s.Group().Name)
	for _, node := range s.Nodes() {
		require.Equal(s.t, version, node.Labels[awssim.TemplateVersionLabel], node.Name)
	}
	s.expectUnharmed()
	s.ExpectInstancesEmptyWhenTerminated()
	s.ExpectNonePending()
	s.ExpectNoLeftovers()
	s.first = s.Group().Name
	s.Mark()
}

func (s *story) expectNoDrift() {
	s.t.Helper()
	s.stack.Preview("--refresh", "--expect-no-changes").Succeeds().Omits("warning:", "will roll")
}

func asgTags(pairs ...string) (tags []lab.Map) {
	for i := 0; i < len(pairs); i += 2 {
		tags = append(tags, lab.Map{"key": pairs[i], "value": pairs[i+1], "propagateAtLaunch": true})
	}
	return tags
}

func TestASGIsAdoptedAndThenRolled(t *testing.T) {
	t.Parallel()
	for name, v7 := range map[string]bool{"v6": false, "v7": true} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, lab.Options{AWSv7: v7})
			plain := s.AutoScalingGroup()
			if v7 { // as NodeGroupV2 names its template
				plain = with(plain, "launchTemplate.id", nil, "launchTemplate.name", s.Name+"-nodes")
			}
			s.deploy(plain.With("name", "workers")).withWorkloads()

			s.expectNoWrites(func() {
				s.stack.Set("workers", with(plain.As(lab.RollingASGType), "namePrefix", "workers", "clusterName", s.Name)).Up().Succeeds().Omits("warning:")
				s.stack.Up("--expect-no-changes").Succeeds()
				s.onVersion("2").Preview().Succeeds("workers will roll onto a new group: launchTemplate.version: 1 -> 2.",
					"3 now, 3 in the new group, 6 at the peak", "6 pods will move").Omits("warning:")
			})
			s.stack.Up().Succeeds().Omits("warning:")

			require.Regexp(t, `^workers-[0-9a-f]{8}-`, s.Group().Name)
			require.False(t, s.Group().ASG.Tags["eksroll.io/owner"].PropagateAtLaunch)
			s.ExpectMoves("api", 3)
			s.expectOnVersion("2")
			s.stack.Refresh().Succeeds()
			s.expectSettled()
			s.stack.Destroy().Succeeds()
			require.Empty(t, s.GroupNames())
		})
	}
}

func TestASGsAreAdoptedAndRolledTenAtOnce(t *testing.T) {
	leaveToSoak(t)
	s := begin(t, lab.Options{})
	one := func(r lab.Resource) lab.Resource { return r.With("desiredCapacity", 1) }
	s.stack.Set("wrapper", parent(s, "wrapper"))
	urns := make([]string, 10)
	for i := range urns {
		name, group := fmt.Sprint("old", i), one(s.AutoScalingGroup())
		urns[i] = lab.URN(name, asgType)
		if i%2 == 1 {
			group, urns[i] = group.WithOption("parent", "${wrapper}"), lab.URN(name, "kubernetes:core/v1:ConfigMap", asgType)
		}
		s.stack.Set(name, group)
	}
	s.stack.Edit("old0", "instanceRefresh.strategy", "Rolling").Up().Succeeds()
	urns[0] = s.wrapInNodeGroupV2("old0")
	before := s.GroupNames()
	s.withWorkloads()

	for i, urn := range urns {
		s.stack.Remove(fmt.Sprint("old", i)).Set(fmt.Sprint("pool", i), one(s.RollingAutoScalingGroup()).With("adoptFrom", urn))
	}
	s.expectNoWrites(func() { s.stack.Up().Succeeds("applies the change to instanceRefresh") })
	require.Equal(t, before, s.GroupNames())

	for i := range urns {
		s.stack.Edit(fmt.Sprint("pool", i), "launchTemplate.version", "2")
	}
	s.stack.Up().Succeeds()

	require.Len(t, s.GroupNames(), 10)
	for _, name := range before {
		require.NotContains(t, s.GroupNames(), name)
	}
	s.expectUnharmed()
	s.ExpectMoves("api", 3)
	s.ExpectNoLeftovers()
	s.expectSettled()
}

// wrapInNodeGroupV2 puts a plain group in state where @pulumi/eks has its own, and returns its URN there.
func (s *story) wrapInNodeGroupV2(name string) string {
	s.t.Helper()
	const wrapperType = "eks:index:NodeGroupV2"
	file := filepath.Join(s.t.TempDir(), "state.json")
	s.stack.Run("stack", "export", "--file", file).Succeeds()
	text, err := os.ReadFile(file)
	require.NoError(s.t, err)
	var state struct {
		Version    int     `json:"version"`
		Deployment lab.Map `json:"deployment"`
	}
	require.NoError(s.t, json.Unmarshal(text, &state))
	var resources []any
	for _, entry := range state.Deployment["resources"].([]any) {
		if r := entry.(lab.Map); r["urn"] == lab.URN(name, asgType) {
			resources = append(resources, lab.Map{"urn": lab.URN(name, wrapperType), "type": wrapperType, "parent": r["parent"]})
			r["urn"], r["parent"] = lab.URN(name, wrapperType, asgType), lab.URN(name, wrapperType)
		}
		resources = append(resources, entry)
	}
	state.Deployment["resources"] = resources
	text, err = json.Marshal(state)
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(file, text, 0o600))
	s.stack.Run("stack", "import", "--file", file).Succeeds()
	return lab.URN(name, wrapperType, asgType)
}

func TestASGWithABadVersionIsReverted(t *testing.T) {
	leaveToSoak(t)
	s := selfManaged(t).withWorkloads()

	s.EKS.Break(awssim.NeverJoin, awssim.OnTemplateVersion("3"))
	s.failWhenBlocked(s.onVersion("3").StartUp("--continue-on-error"), "has 0 of 3 nodes ready", "access entry", "user data", "security groups")
	s.expectUntouched()

	s.NeverReadyOnVersion("web", "2")
	run := s.onVersion("2").StartUp().Await("web's replacement", func() bool { return s.Record("web").Moves > 0 })
	s.awaitBlockers(run, "default/web").Interrupt().Wait().Fails()
	s.expectFirstStanding()
	s.ExpectMoves("web", 1)
	require.Contains(t, s.group(s.first).ASG.Suspended, "Launch")

	s.onVersion("1", "drain.pauseAfter", 1).Up().Succeeds()
	s.expectOnVersion("1")
	s.expectNoDrift()
}

func TestASGSizesAndTagsChangeInPlace(t *testing.T) {
	s := selfManaged(t, "desiredCapacity", nil, "minSize", 3).withWorkloads()
	owner := s.Group().ASG.Tags["eksroll.io/owner"].Value
	require.NotEmpty(t, owner)
	expectInPlace := func(sizes awssim.Scaling) {
		t.Helper()
		require.Equal(t, s.first, s.Group().Name)
		require.Equal(t, sizes, s.Group().Scaling)
		require.Equal(t, owner, s.Group().ASG.Tags["eksroll.io/owner"].Value)
		require.Empty(t, s.Terminations())
	}

	s.edit("desiredCapacity", 4).Up().Succeeds()
	expectInPlace(awssim.Scaling{Min: 3, Desired: 4, Max: 20})

	s.EKS.Scale(s.first, 5)
	s.edit("maxSize", 10, "tags", asgTags("team", "shop")).Up().Succeeds().Omits("will roll")
	expectInPlace(awssim.Scaling{Min: 3, Desired: 5, Max: 10})
	require.Equal(t, "shop", s.Group().ASG.Tags["team"].Value)
	require.NotContains(t, s.Group().ASG.Tags, "kubernetes.io/cluster/lab")

	s.EKS.Scale(s.first, 6)
	s.edit("rotation", "june").Up().Succeeds()
	require.Equal(t, 6, s.Group().Scaling.Desired)
	s.expectOnVersion("1")

	s.edit("vpcZoneIdentifiers", []string{"subnet-c", "subnet-b", "subnet-a"})
	s.expectNoDrift()
	s.edit("vpcZoneIdentifiers", []string{"subnet-a", "subnet-b"}).Preview().Succeeds("vpcZoneIdentifiers: ")
}

func TestASGFollowsAnOutputIsRenamedAndGoesBackToPlain(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("release", parent(s, "release").With("data.version", "1"))
	secret := []lab.Map{{"key": "token", "value": lab.Map{"fn::secret": "hunter2"}, "propagateAtLaunch": false}}
	s.deploy(with(s.RollingAutoScalingGroup(), "launchTemplate.version", "${release.data.version}", "tags", secret)).withWorkloads()

	s.stack.Edit("release", "data.version", "2").Preview("--diff").Succeeds("will roll").Omits("hunter2")
	s.stack.Up().Succeeds().Omits("hunter2")
	s.expectOnVersion("2")
	s.stack.Run("stack", "export").Succeeds().Omits("hunter2")

	pool := s.stack.Resources["workers"]
	s.expectNoWrites(func() {
		s.stack.Remove("workers").Set("pool", pool.WithOption("aliases", []string{lab.URN("workers", lab.RollingASGType)})).Up().Succeeds().Omits("warning:")
		s.expectSettled()
		s.stack.Edit("pool", "drain.skip", true).Up().Succeeds()
	})

	s.stack.Set("pool", pool.As(lab.PlainASGType).With("clusterName", nil).
		WithOption("aliases", []string{lab.URN("pool", lab.RollingASGType, asgType)}).WithOption("ignoreChanges", []string{"name", "namePrefix"})).Up().Succeeds()
	require.NotContains(t, s.Group().ASG.Tags, "eksroll.io/owner")
	require.Equal(t, s.first, s.Group().Name)
	s.ExpectMoves("api", 0)
}

func TestASGWithEverything(t *testing.T) {
	s := begin(t, lab.Options{})
	const version = "mixedInstancesPolicy.launchTemplate.launchTemplateSpecification.version"
	s.deploy(with(s.RollingAutoScalingGroup(), "launchTemplate", nil, "desiredCapacity", 6, "protectFromScaleIn", true,
		"targetGroupArns", []string{s.AWS.AddTargetGroup("web")}, "loadBalancers", []string{s.AWS.AddLoadBalancer("legacy")},
		"initialLifecycleHooks", []lab.Map{{"name": "aws-node-termination-handler", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}},
		"mixedInstancesPolicy.launchTemplate", lab.Map{
			"launchTemplateSpecification": lab.Map{"launchTemplateId": s.LaunchTemplate(), "version": "1"},
			"overrides":                   []lab.Map{{"instanceType": "m5.xlarge", "weightedCapacity": "2"}},
		})).withWorkloads()
	require.Len(t, s.Nodes(), 3)
	s.edit(version, "2", "drain.maxExtraNodes", 1).Preview().Fails("drain.maxExtraNodes", "weights")

	heal := s.EKS.Break(awssim.UnhealthyTargets, awssim.OnTemplateVersion("2"))
	s.edit("drain.maxExtraNodes", nil)
	s.interruptWhenBlocked("0 of 3 instances healthy in target group web")
	s.expectUntouched()

	heal()
	s.stack.Up().Succeeds()
	require.Len(t, s.Nodes(), 3)
	s.expectOnVersion("2")
	s.expectNoDrift()
}

// An ingress controller on a host port makes a target healthy only once it has moved there.
func TestASGWithAWarmPoolAndTargetsThatFollowThePods(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(with(s.RollingAutoScalingGroup(), "targetGroupArns", []string{s.AWS.AddTargetGroup("ingress")}, "warmPool.maxGroupPreparedCapacity", 5))
	s.guard("ingress", func(w *lab.Workload) {
		w.Pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	})
	s.Mark()

	heal := s.EKS.Break(awssim.UnhealthyTargets, awssim.OnTemplateVersion("2"))
	run := s.onVersion("2").StartUp().Await("the first pod to move", func() bool { return s.podsOn(s.newest().Name, "ingress") == 1 })
	s.awaitBlockers(run, "other pods of Deployment default/ingress are healthy in target group ingress").Interrupt().Wait().Fails()
	require.Equal(t, 1, s.podsOn(s.newest().Name, "ingress"))
	s.expectFirstStanding()

	heal()
	s.stack.Up().Succeeds()
	s.expectOnVersion("2")
	s.expectNoDrift()
}

func TestASGIsRolledBackForAGate(t *testing.T) {
	leaveToSoak(t)
	const discovery = "k8s.io/cluster-autoscaler/enabled"
	s := selfManaged(t, "tags", asgTags(discovery, "yes")).withWorkloads()
	s.AWS.SetAlarm("errors", awssim.OK, "all is well")

	run := s.onVersion("2", "drain.gates", []lab.Map{{"alarm": "errors"}}, "drain.soak", "1h", "drain.rollback", true).StartUp().AwaitOutput("soaking")
	require.NotContains(t, s.group(s.first).ASG.Tags, discovery)
	s.AWS.SetAlarm("errors", awssim.Alarm, "too many errors")
	run.Wait().Fails("too many errors", "the pods are on the old nodes again")

	require.Equal(t, 3, s.podsOn(s.first, "web"))
	require.Equal(t, 3, s.podsOn(s.first, "api"))
	old, tried := s.group(s.first).ASG, s.newest().ASG
	require.Empty(t, old.Suspended)
	require.Equal(t, "yes", old.Tags[discovery].Value)
	require.True(t, old.Tags[discovery].PropagateAtLaunch)
	require.NotContains(t, old.Tags, "k8s.io/cluster-autoscaler/lab", "it never had that one")
	require.NotContains(t, tried.Tags, discovery)

	s.AWS.SetAlarm("errors", awssim.OK, "all is well")
	s.edit("drain.soak", nil)
	s.retry().Succeeds()
	require.Equal(t, tried.Name, s.Group().Name)
	require.Equal(t, "yes", s.Group().ASG.Tags[discovery].Value)
	require.Empty(t, s.Group().ASG.Suspended)
	s.expectOnVersion("2")
	s.expectNoDrift()
}

func TestASGRollsInWaves(t *testing.T) {
	s := selfManaged(t, "minSize", 3, "protectFromScaleIn", true).withWorkloads()
	s.AWS.LimitInstances(4)

	s.onVersion("2", "drain.maxExtraNodes", 1, "drain.pauseAfter", 2).Up().Fails("paused")
	s.edit("drain.abort", true).Up().Fails("the pods are on the old nodes again")
	require.Equal(t, 3, s.podsOn(s.first, "web"))
	require.Equal(t, awssim.Scaling{Min: 3, Desired: 3, Max: 20}, s.group(s.first).Scaling)

	s.edit("drain.abort", nil, "drain.pauseAfter", nil)
	s.retry().Succeeds()

	require.Equal(t, 4, s.PeakInstances())
	require.Equal(t, awssim.Scaling{Min: 3, Desired: 3, Max: 20}, s.Group().Scaling)
	s.expectOnVersion("2")
	s.expectNoDrift()
}

func TestASGPreviewForeseesAStopAndRefusesBadInput(t *testing.T) {
	s := selfManaged(t).withWorkloads()
	s.Budget("web", lab.MinAvailable(3))
	s.BarePod("debug")

	s.expectNoWrites(func() {
		s.onVersion("2").Preview().Succeeds("would hold up the roll", "PodDisruptionBudget default/web", "default/debug")
		s.onVersion("$Latest", "name", "workers", "instanceRefresh.strategy", "Rolling").Up().
			Fails("launchTemplate.version:", "latestVersion", "Write namePrefix instead", "instanceRefresh:", "updateConfig").Omits("nodeGroupName")
	})
}
