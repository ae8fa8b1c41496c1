package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// chain has each of some components depend on the one before it.
func (s *story) chain(names ...string) *lab.Stack {
	for i, name := range names[1:] {
		s.stack.EditOption(name, "dependsOn", []string{"${" + names[i] + "}"})
	}
	return s.stack
}

func (s *story) groupsOf(component string) []awssim.Group {
	return slices.DeleteFunc(s.EKS.Groups(), func(g awssim.Group) bool { return !strings.HasPrefix(g.Name, component+"-") })
}

// controlPlane stands in for an aws.eks.Cluster: its update lasts until its pod is Ready.
func controlPlane(s *story, version string) lab.Resource {
	return follower(s).With("metadata", lab.Map{"name": "control-plane", "namespace": "default", "annotations": lab.Map{"version": version}}).With("spec", lab.Map{
		"replicas": 1, "selector": lab.Map{"matchLabels": lab.Map{"app": "control-plane"}},
		"template": lab.Map{
			"metadata": lab.Map{"labels": lab.Map{"app": "control-plane"}},
			"spec":     lab.Map{"nodeSelector": lab.Map{"pool": "eks"}, "containers": []lab.Map{{"name": "api", "image": version}}},
		},
	})
}

func TestAClusterIsUpgradedInOrder(t *testing.T) {
	s := begin(t, lab.Options{})
	report, names := s.reportsToCI(), []string{"system", "general", "db-a", "db-b"}
	s.EditNode(s.EKS.AddUnmanagedNode(), func(n *corev1.Node) { n.Labels["pool"] = "eks" })
	s.stack.Set("cluster", controlPlane(s, "1.32"))
	for i, name := range names {
		s.stack.Set(name, with(s.RollingNodeGroup(), "amiType", lab.AL2023, "version", "${cluster.metadata.annotations.version}",
			"labels.pool", name, "scalingConfig.desiredSize", []int{2, 3, 1, 1}[i], "drain.soak", "1s"))
	}
	s.stack.Up().Succeeds()
	s.guard("dns", lab.NodeSelector("pool", "system"))
	s.guard("web", lab.NodeSelector("pool", "general"))
	s.StatefulSet("db-a", 1, lab.NodeSelector("pool", "db-a"))
	s.StatefulSet("db-b", 1, lab.NodeSelector("pool", "db-b"))
	s.Mark()
	expectWaiting := func(names ...string) {
		for _, name := range names {
			require.Equal(t, "waiting", report(strings.ReplaceAll(name, "-", "?")).Outcome, name)
			require.Len(t, s.groupsOf(name), 1)
			require.False(t, s.Nodes(s.groupsOf(name)[0].Name)[0].Spec.Unschedulable)
		}
	}

	s.chain(names...).Set("cluster", controlPlane(s, "1.33")).Edit("system", "drain.pauseAfter", 1)
	s.stack.Preview().Succeeds("Order: system, general, db-a, then db-b. The cluster has 8 nodes now, and 11 at the peak")
	heal, upgrade := s.EKS.Break(awssim.NeverJoin, awssim.AnyGroup), s.HoldStarts("control-plane")
	run := s.stack.StartUp().Await("the control plane's upgrade", func() bool { return len(s.Pods("control-plane")) == 2 })
	require.Len(t, s.GroupNames(), 4)
	s.EKS.SetVersion("1.33")
	upgrade.LetAll()
	run.Wait().Fails("CREATE_FAILED")
	expectWaiting(names[1:]...)
	heal()

	s.stack.Up().Fails("paused by drain.pauseAfter")
	require.Equal(t, "paused", report("system").Outcome)
	expectWaiting(names[1:]...)

	// A group that has given up its instances is past any way back, and must not stand in that of the next.
	s.stack.Edit("system", "drain.pauseAfter", nil).Edit("general", "drain.pauseAfter", 1).Up().Fails("paused")
	require.Equal(t, "done", report("system").Outcome)
	s.stack.Edit("system", "drain.abort", true).Edit("general", "drain.abort", true).Up().Fails(rolledBack)
	require.Equal(t, "rolled-back", report("general").Outcome)
	expectWaiting(names[2:]...)

	s.stack.Edit("system", "drain.abort", nil).Edit("general", "drain", lab.Map{"soak": "1s"})
	s.retry().Succeeds()

	require.Equal(t, 7+3, s.PeakInstances())
	var lastMove time.Time
	for _, workload := range []string{"dns", "web", "db-a", "db-b"} {
		timeline := s.Record(workload).Timeline
		require.Greater(t, timeline[1].At.Sub(lastMove), time.Second, "%s moved before the soak of the group before it was over", workload)
		lastMove = timeline[len(timeline)-2].At // the last sample is the report's
	}
	require.Len(t, s.GroupNames(), 4)
	for _, g := range s.EKS.Groups() {
		require.Equal(t, "1.33", g.Version)
	}
	s.expectUnharmed()
	s.ExpectInstancesEmptyWhenTerminated()
	s.ExpectNoLeftovers()
	s.expectSettled()
}

func TestAChainWaitsForNothingThatComesAfterIt(t *testing.T) {
	s := begin(t, lab.Options{})
	report := s.reportsToCI()
	last := with(s.RollingAutoScalingGroup(), "desiredCapacity", 0)
	s.stack.Set("last", last).Set("follower", follower(s)).Set("budget", budgetAfterWorkers(s).With("spec.minAvailable", 3))
	s.stack.Set("workers", s.RollingNodeGroup()).EditOption("follower", "dependsOn", []string{"${last}"}).EditOption("budget", "dependsOn", []string{"${last}"})
	s.chain("workers", "last").Up().Succeeds()
	s.guard("web", lab.OnePerNode, lab.NeverSurges)
	s.Mark()

	s.migrate("drain.stallTimeout", shortStall).Edit("last", "rotation", "may").Edit("budget", "spec.minAvailable", 2).Up().Succeeds("the roll of workers comes first")
	require.Equal(t, []string{"done", "waiting"}, []string{report("workers").Outcome, report("last").Outcome})

	s.edit("rotation", "june", "drain.stallTimeout", longStall).Up().Succeeds("keeps its instances until the end of this update")
	require.Equal(t, []string{"done", "done"}, []string{report("workers").Outcome, report("last").Outcome})
	s.expectUnharmed()
	s.ExpectFloor("follower", 3)
	s.ExpectInstancesEmptyWhenTerminated()
	s.expectSettled()
}

// windowIn opens so long from now, for two hours.
func windowIn(wait time.Duration) []lab.Map {
	tokyo := time.Now().Add(wait).In(time.FixedZone("", 9*60*60))
	return []lab.Map{{
		"days": []string{strings.ToLower(tokyo.Format("Mon"))}, "start": tokyo.Format("15:04"), "end": tokyo.Add(2 * time.Hour).Format("3:04pm"), "timeZone": "Asia/Tokyo",
	}}
}

func TestOutsideAWindowOnlyTheEditsThatNeedNodesWait(t *testing.T) {
	forBothKinds(t, func(t *testing.T, s kindStory) {
		report, tonight := s.reportsToCI(), windowIn(10*time.Hour)
		s.stack.Set("next", s.workers(s.desired, 0)).Set("workers", s.workers("drain.windows", tonight))
		s.chain("workers", "next").Up().Succeeds()
		s.first = s.groupsOf("workers")[0].Name
		s.withWeb()
		s.stack.Setenv("EKSROLL_STRICT_PREVIEW", "1").Set("settings", parent(s.story, "settings")).Edit("next", "rotation", "may")

		s.migrate("rotation", "may", s.most, 9).Preview().Succeeds("will roll onto a new group", "drain.windows is closed until")
		require.Equal(t, "deferred", report("workers").Outcome)
		s.stack.Up().Succeeds("drain.windows is closed until", tonight[0]["start"].(string)+" JST")
		require.Equal(t, []string{"deferred", "waiting"}, []string{report("workers").Outcome, report("next").Outcome})
		require.Len(t, s.stack.Export().OfType(":ConfigMap"), 1)
		require.Equal(t, 9, s.group(s.first).Scaling.Max)
		require.Len(t, s.GroupNames(), 2)
		s.expectUntouched()

		s.edit("drain.windows", windowIn(-time.Hour)).Up().Succeeds()
		require.Equal(t, []string{"done", "done"}, []string{report("workers").Outcome, report("next").Outcome})
		require.NotContains(t, s.GroupNames(), s.first)
		require.Equal(t, 6, s.PeakInstances())

		s.edit("drain.windows", tonight, s.desired, 4, s.most, 4).Up().Succeeds().Omits("keeps its nodes")
		s.edit(s.desired, 3, s.most, 3).Up().Succeeds("its size: 4 -> 3")
		require.Len(t, s.Nodes(), 4)
		s.edit("drain.windows", nil).Up().Succeeds()
		require.Equal(t, 3, s.groupsOf("workers")[0].Scaling.Desired)
		s.expectUnharmed()
		s.ExpectInstancesEmptyWhenTerminated()
	})
}

func TestRemovingALaterGroupWaitsForTheCanaryOfAnEarlierOne(t *testing.T) {
	s := rolling(t)
	report := s.reportsToCI()
	s.stack.Set("later", s.RollingNodeGroup())
	s.chain("workers", "later").Up().Succeeds()
	s.Deployment("wide", 6)
	later := s.groupsOf("later")[0].Name

	s.migrate("drain.pauseAfter", 1).Remove("later").Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)", later+" stays for now")
	require.False(t, slices.ContainsFunc(s.Nodes(later), func(n corev1.Node) bool { return n.Spec.Unschedulable }))
	require.Equal(t, "paused", report("workers").Outcome)

	s.edit("drain.pauseAfter", nil).Up().Succeeds()
	require.Len(t, s.GroupNames(), 1)
	s.ExpectNoLeftovers()
}
