package e2e

// A load balancer always has a target that serves, and stops sending to a target before that ends.

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

const unasked = "could not ask about these load balancers"

// A trafficStory has a workload behind each shape of load balancer, and a client for each.
type trafficStory struct {
	kindStory
	fronts []*lab.Front
}

// behindControllers begins with the load balancers whose targets a controller registers.
func behindControllers(t *testing.T, k kind) *trafficStory {
	t.Helper()
	s := &trafficStory{kindStory: kindStory{story: begin(t, lab.Options{}), kind: k}}
	s.deploy(s.workers("drain.stallTimeout", longStall))
	for workload, shape := range map[string]struct {
		routing awssim.Routing
		setup   lab.Setup
		pods    int
		options []lab.Option
	}{
		"any-node":   {awssim.AnyNode, lab.InTreeClassic, 2, nil},
		"local":      {awssim.OwnNode, lab.ControllerService, 3, []lab.Option{lab.OnePerNode}},
		"single":     {awssim.OwnNode, lab.InTreeNetwork, 1, nil},
		"ip":         {awssim.PodIP, lab.ControllerService, 2, []lab.Option{lab.PreStop}},
		"gated":      {awssim.PodIP, lab.ControllerIngress, 2, []lab.Option{lab.PreStop, lab.TargetGate}},
		"cluster-ip": {awssim.PodIP, lab.OwnBinding, 1, []lab.Option{lab.PreStop}},
		"node-port":  {awssim.AnyNode, lab.OwnBinding, 1, nil},
	} {
		s.fronts = append(s.fronts, s.Expose(workload, shape.routing, shape.setup))
		s.Deployment(workload, shape.pods, append(shape.options, lab.NoWait)...)
		defer s.AwaitReady(workload, shape.pods)
	}
	return s
}

// withAttachments adds two target groups that are attached to the group from outside the program.
func (s *trafficStory) withAttachments() *trafficStory {
	s.t.Helper()
	s.Deployment("host-port", 2, lab.HostPort(443))
	for workload, routing := range map[string]awssim.Routing{"any-node": awssim.Attached, "host-port": awssim.HostPort} {
		arn := s.AWS.AddTargetGroup(workload)
		s.EKS.Attach(s.first, arn)
		s.fronts = append(s.fronts, s.Route(arn, routing, workload))
	}
	return s
}

// expectNoRequestLost runs a step, and counts the requests until the targets have settled after it.
func (s *trafficStory) expectNoRequestLost(step func()) {
	s.t.Helper()
	for _, front := range s.fronts {
		front.Mark()
	}
	step()
	for _, front := range s.fronts {
		front.ExpectNoFailure()
	}
}

// isExcluded is a condition: that a node has been taken out of the load balancers.
func (s *trafficStory) isExcluded(name string) func() bool {
	return func() bool {
		node, exists, _ := s.Kubelets.Nodes.GetStore().GetByKey(name)
		return exists && metav1.HasLabel(node.(*corev1.Node).ObjectMeta, corev1.LabelNodeExcludeBalancers)
	}
}

// The delay is an hour wherever AWS can be asked, so a roll that waited for it would not end.
func TestNoRequestIsLostInARoll(t *testing.T) {
	s := behindControllers(t, managedKind()).withAttachments()
	lattice := s.AWS.AddLatticeTargetGroup()
	s.EKS.Attach(s.first, lattice)
	s.migrate("updateConfig.maxUnavailable", 3, "drain.loadBalancerDelay", "1h")

	s.stack.Preview().Succeeds("target group host-port").Omits(unasked)
	s.expectNoRequestLost(func() { s.stack.Up().Succeeds("attaching") })

	require.Contains(t, s.EKS.Attachments(s.Group().Name), lattice)
}

func TestNoRequestIsLostWhenAWSMayNotBeAsked(t *testing.T) {
	leaveToSoak(t)
	s := behindControllers(t, managedKind())
	for _, action := range []string{"DescribeLoadBalancers", "DescribeTargetGroups", "DescribeTargetHealth", "DescribeInstanceHealth"} {
		s.AWS.Deny("elasticloadbalancing:" + action)
	}
	s.migrate("updateConfig.maxUnavailable", 3, "drain.loadBalancerDelay", lab.BalancerDelay)

	s.stack.Preview().Succeeds(unasked)
	s.expectNoRequestLost(func() { s.stack.Up().Succeeds() })
}

func TestNoRequestIsLostInWaves(t *testing.T) {
	leaveToSoak(t)
	s := behindControllers(t, selfManagedKind()).withAttachments()

	s.expectNoRequestLost(func() { s.migrate("drain.maxExtraNodes", 2).Up().Succeeds() })
}

func TestNoRequestIsLostAfterAStopOrOnTheWayBack(t *testing.T) {
	s := behindControllers(t, selfManagedKind()).withAttachments()
	host := s.Pods("single")[0].Spec.NodeName

	s.expectNoRequestLost(func() {
		s.migrate().StartUp().Await("the single replica's node to be excluded", s.isExcluded(host)).Interrupt().Wait().Fails()
	})
	require.Equal(t, 1, s.podsOn(s.newest().Name, "single"), "the replacement is the only target now, and has to stay")

	s.expectNoRequestLost(func() { s.edit("drain.abort", true).Up().Fails(rolledBack) })
	require.Equal(t, 3, s.podsOn(s.first, "local"))
}

func TestNoRequestIsLostWhenAShrinkIsRolledBack(t *testing.T) {
	s := &trafficStory{kindStory: kindStory{story: begin(t, lab.Options{}), kind: selfManagedKind()}}
	s.deploy(s.workers("desiredCapacity", 6))
	s.fronts = append(s.fronts, s.Expose("local", awssim.OwnNode, lab.ControllerService), s.Expose("any-node", awssim.AnyNode, lab.InTreeClassic))
	s.Deployment("local", 6)
	s.Deployment("any-node", 2)
	s.withAttachments()

	s.expectNoRequestLost(func() {
		s.edit("desiredCapacity", 3, "drain.soak", longSoak).StartUp().AwaitOutput("soaking").Interrupt().Wait().Fails()
		s.edit("drain.abort", true).Up().Fails("rolled back")
	})

	require.Len(t, s.Nodes(), 6)
	require.NotZero(t, s.Record("local").Moves)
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
