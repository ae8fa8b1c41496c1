package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestMigratesFromAL2ToAL2023(t *testing.T) {
	t.Parallel()
	v7Inputs := []any{
		"region", lab.Region,
		"updateConfig", lab.Map{"maxUnavailable": 1, "updateStrategy": "MINIMAL"},
		"nodeRepairConfig", lab.Map{"enabled": true, "maxParallelNodesRepairedCount": 1, "nodeRepairConfigOverrides": []lab.Map{{
			"minRepairWaitTimeMins": 10, "nodeMonitoringCondition": "NetworkingReady", "nodeUnhealthyReason": "InterfaceNotUp", "repairAction": "Replace",
		}}},
	}
	for version, inputs := range map[string][]any{"v6": nil, "v7": v7Inputs} {
		t.Run(version, func(t *testing.T) {
			s := begin(t, lab.Options{AWSv7: version == "v7"})
			s.stack.Exports = lab.Map{
				"name": "${workers.nodeGroupName}", "id": "${workers.nodeGroupId}", "asg": "${workers.autoScalingGroupName}",
				"arn": "${workers.arn}", "region": "${workers.region}", "size": "${workers.scalingConfig.desiredSize}",
			}
			s.stack.Set("workers", with(s.RollingNodeGroup(), inputs...)).Preview().Succeeds().Omits("warning:")
			s.deploy(s.stack.Resources["workers"])
			s.DaemonSet("agent")
			s.withWorkloads()

			s.migrate().Up().Succeeds("(1 of 3)", "(3 of 3)", "pods to move")

			s.expectRolledOnto(lab.AL2023)
			s.ExpectMoves("web", 3)
			s.ExpectMoves("api", 3)
			require.Len(t, s.Deletions(), 1)
			s.stack.Refresh().Succeeds().Omits("Drain workers updated")
			g := s.Group()
			require.Regexp(t, `^workers-[0-9a-f]{8}-\w{26}$`, g.Name)
			require.Equal(t, lab.Map{
				"name": g.Name, "id": "lab:" + g.Name, "asg": g.AutoScalingGroup(), "arn": g.ARN, "region": lab.Region, "size": 3.0,
			}, s.stack.Outputs())
			if version == "v7" {
				require.Contains(t, string(g.UpdateConfig), "MINIMAL")
				require.Contains(t, string(g.RepairConfig), "InterfaceNotUp")
			}
		})
	}
}

func TestControlThePlainResourceCausesAnOutage(t *testing.T) {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup().With("nodeGroupName", "workers")).withWorkloads()

	s.migrate().Up().Succeeds()

	require.Zero(t, s.Record("web").Fewest())
	require.Zero(t, s.Record("api").Fewest())
	require.NotEmpty(t, s.Deletions()[0].Pods)
}

func TestRollsWithoutANameCollision(t *testing.T) {
	s := rolling(t, "capacityType", "SPOT", "instanceTypes", []string{"m5.large", "m5a.large"}).withWorkloads()

	s.edit("instanceTypes", []string{"m5.large"}).Up().Succeeds()
	s.expectRolledOnto(lab.AL2)

	s.first = s.Group().Name
	s.stack.Preview("--replace", groupURN).Succeeds("its replacement was asked for")
	s.stack.Up("--replace", groupURN).Succeeds()
	s.expectRolledOnto(lab.AL2)
	s.ExpectMoves("api", 6)
}

func TestEditsThatNeedNoRoll(t *testing.T) {
	s := rolling(t).withWorkloads()
	requests := len(s.API.Requests())

	s.edit(
		"subnetIds", []string{"subnet-c", "subnet-a", "subnet-b"},
		"tags", lab.Map{"cost": "42"},
		"scalingConfig", lab.Map{"minSize": 2, "desiredSize": 4, "maxSize": 7},
		"nodeGroupNamePrefix", "renamed", "rollOnVersionChange", false,
	)
	s.stack.Preview().Succeeds().Omits("warning:", "will roll", "replace")
	require.Len(t, s.API.Requests(), requests, "a preview with no roll does not contact the cluster")
	s.edit("labels.team", "shop").Up().Succeeds()

	g := s.Group()
	require.Equal(t, s.first, g.Name)
	require.Equal(t, "shop", g.Labels["team"])
	require.Equal(t, "42", g.Tags["cost"])
	require.Len(t, g.Nodes, 4)
	s.expectUntouched()
	s.expectSettled()
}

func TestSkipNeverContactsTheCluster(t *testing.T) {
	s := rolling(t, "drain.skip", true).withWorkloads()
	s.Budget("web", lab.MinAvailable(3))

	s.migrate().Preview().Succeeds("drain.skip is set")
	s.stack.Up().Succeeds()
	require.Equal(t, lab.AL2023, s.Group().AMIType)
	s.stack.Destroy().Succeeds()

	require.Empty(t, s.API.Requests())
}

func TestMarksLeftByASkipGoInTheNextRun(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.stall()

	s.stack.Setenv("EKSROLL_SKIP_DRAIN", "1").Up().Succeeds()
	require.NotEmpty(t, s.Leftovers())
	s.stack.Setenv("EKSROLL_SKIP_DRAIN", "").Up().Succeeds()

	s.ExpectNoLeftovers()
	s.expectSettled()
}

func TestBadInputFailsInPreview(t *testing.T) {
	s := begin(t, lab.Options{})
	good := s.RollingNodeGroup()
	for _, c := range []struct {
		workers lab.Resource
		says    []string
	}{
		{good.With("nodeGroupName", "workers"), []string{"nodeGroupName:", "Write nodeGroupNamePrefix instead"}},
		{with(good, "drain.stallTimeout", "15", "drain.pauseAfter", -1), []string{"drain.stallTimeout:", `"15m"`, "drain.pauseAfter:"}},
		{good.With("adoptFrom", lab.URN("nothing", groupType)), []string{"adoptFrom:", "pulumi stack --show-urns"}},
		{good.WithOption("deleteBeforeReplace", true), []string{"deleteBeforeReplace:", "Remove the option"}},
		{good.With("amiType", "AL2032"), []string{"AL2032"}},
	} {
		s.stack.Set("workers", c.workers).Preview().Fails(c.says...)
	}
	require.Empty(t, s.AWS.Writes())
}
