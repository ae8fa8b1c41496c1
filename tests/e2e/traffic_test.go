package e2e

// A load balancer always has a target that serves, and stops sending to a target before that ends.

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// everyFront puts a workload behind each kind of load balancer, of a group that is deployed. Two are attached to it from outside the program.
func (s kindStory) everyFront() (fronts []*lab.Front) {
	s.t.Helper()
	for workload, c := range map[string]struct {
		routing awssim.Routing
		pods    int
		options []lab.Option
	}{
		"cluster": {awssim.AnyNode, 2, nil},
		"local":   {awssim.OwnNode, 2, []lab.Option{lab.OnePerNode}},
		"single":  {awssim.OwnNode, 1, nil},
		"ip":      {awssim.PodIP, 2, []lab.Option{lab.PreStop}},
		"gated":   {awssim.PodIP, 2, []lab.Option{lab.PreStop, lab.TargetGate}},
	} {
		fronts = append(fronts, s.Expose(workload, c.routing))
		s.Deployment(workload, c.pods, c.options...)
	}
	s.Deployment("hostport", 2, lab.HostPort(443))
	for workload, routing := range map[string]awssim.Routing{"cluster": awssim.Attached, "hostport": awssim.HostPort} {
		arn := s.AWS.AddTargetGroup(workload)
		s.EKS.Attach(s.first, arn)
		fronts = append(fronts, s.Route(arn, routing, workload))
	}
	for _, front := range fronts {
		front.Mark()
	}
	s.edit("drain.loadBalancerDelay", lab.BalancerDelay, "drain.stallTimeout", longStall)
	return fronts
}

func TestNoRequestIsLost(t *testing.T) {
	t.Parallel()
	for name, tell := range map[string]func(kindStory){
		"in a roll": func(s kindStory) {
			s.migrate("updateConfig.maxUnavailable", 3).Preview().Succeeds("waiting for their targets adds about", "target group hostport")
			s.stack.Up().Succeeds("attaching")
		},
		"in waves": func(s kindStory) { s.migrate("drain.maxExtraNodes", 2).Up().Succeeds() },
		"in a rollback": func(s kindStory) {
			s.migrate("drain.pauseAfter", 2, "updateConfig.maxUnavailable", 3).Up().Fails("paused")
			s.edit("drain.abort", true).Up().Fails(rolledBack)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forBothKinds(t, func(_ *testing.T, s kindStory) {
				s.deploy(s.workers())
				fronts := s.everyFront()

				tell(s)

				for _, front := range fronts {
					front.ExpectNoFailure()
				}
			})
		})
	}
}

// Pulumi deletes the old Attachment side by side with the old Drain.
func TestAnAttachmentInTheProgramKeepsItsTargets(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		arn := s.AWS.AddTargetGroup("ingress")
		s.stack.Set("attachment", lab.ASGAttachment(s.scalingGroup, arn))
		s.deploy(s.workers())
		s.Deployment("ingress", 2, lab.HostPort(443))
		front := s.Route(arn, awssim.HostPort, "ingress").Mark()

		s.migrate("drain.pauseAfter", 1).Up().Fails("paused")
		s.edit("drain.abort", true).Up().Fails(rolledBack)
		s.edit("drain", nil).Up().Fails(rolledBack)
		front.ExpectNoFailure()

		s.retry().Succeeds()
		front.ExpectNoFailure()
		s.expectRolledOnto(s.nextImage())
	})
}

func TestAStaleSizeCannotUndoAWave(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.migrate("drain.maxExtraNodes", 1, "drain.pauseAfter", 2).Up().Fails("paused")

	require.ErrorContains(t, s.EKS.SendStaleSize(s.newest().Name, 1), "below min value")
}

func TestWavesUnderAScopedPolicyAndEmptyPages(t *testing.T) {
	forBothKinds(t, func(_ *testing.T, s kindStory) {
		s.AWS.EmptyFirstPages()
		s.AWS.ScopeToGroups()
		s.deploy(s.workers()).withWeb()

		s.migrate("drain.maxExtraNodes", 2).Up().Succeeds()

		s.expectRolledOnto(s.nextImage())
	})
}

func TestManyAlarmsAreAskedForInOneCall(t *testing.T) {
	s := rolling(t).withWeb()
	var alarms []lab.Map
	for i := range 12 {
		alarms = append(alarms, lab.Map{"alarm": fmt.Sprint("alarm-", i)})
		s.AWS.SetAlarm(fmt.Sprint("alarm-", i), awssim.OK, "")
	}
	s.AWS.SetLogAlarm("alarm-0", awssim.OK, "")

	s.migrate("drain.gates", alarms).Preview().Succeeds("Gates: 12 of 12 pass now")

	calls := slices.DeleteFunc(s.AWS.Calls(), func(c awssim.Call) bool { return c.Action != "cloudwatch:DescribeAlarms" })
	require.Len(t, calls, 3, "two pages of metric alarms, and one of the others")
}

func TestAnUpdateThatEKSFailsStopsTheRoll(t *testing.T) {
	s := rolling(t).withWeb()
	heal := s.EKS.FailUpdates()

	s.migrate().Up().Fails("EKS could not update", s.first)
	require.Zero(t, s.evictions())

	heal()
	s.stack.Up().Succeeds()
}
