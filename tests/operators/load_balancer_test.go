package operators

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

var loadBalancerController = operator{
	name: "load-balancer-controller", module: "sigs.k8s.io/aws-load-balancer-controller/v3", crds: "config/crd/bases/*.yaml",
	args: []string{
		// Without the region and the VPC, it would ask the instance metadata service for them.
		"--aws-region=" + lab.Region, "--aws-vpc-id=" + awssim.VPC, "--cluster-name=" + lab.ClusterName,
		// It listens nowhere. Its webhooks could only listen on every address, so the pods name their readiness gate themselves.
		"--metrics-bind-addr=0", "--health-probe-bind-addr=0", "--webhook-bind-port=-1",
		"--enable-leader-election=false", "--feature-gates=EnableServiceController=false",
		// It asks about a gated pod's target every 15 s by default, and the lab's load balancers are quicker than AWS's.
		"--targetgroupbinding-requeue-duration=500ms",
	},
	env:            []string{"AWS_EC2_METADATA_DISABLED=true"},
	kubeconfigFlag: "--kubeconfig",
	controllers:    []string{"endpointslice"},
}

func TestBoundTargetsInARoll(t *testing.T) {
	s, fronts := beginWithBindings(t)

	s.roll()

	s.expectNoRequestLost(fronts)
}

func TestBoundTargetsInARollback(t *testing.T) {
	s, fronts := beginWithBindings(t)

	s.migrate("drain.pauseAfter", 2).Up().Fails("paused")
	s.edit("drain.abort", true).Up().Fails("the pods are on the old nodes again")

	s.expectFirstStanding()
	s.expectNoRequestLost(fronts)
}

// beginWithBindings binds a target group to each of five workloads. The delay is an hour, so a roll ends only by asking AWS.
func beginWithBindings(t *testing.T) (s *story, fronts []*lab.Front) {
	t.Helper()
	s = begin(t, loadBalancerController, "drain.loadBalancerDelay", "1h")
	for workload, shape := range map[string]struct {
		routing awssim.Routing
		pods    int
		options []lab.Option
	}{
		"any-node": {awssim.AnyNode, 2, nil},
		"local":    {awssim.OwnNode, 3, []lab.Option{lab.OnePerNode}},
		"single":   {awssim.OwnNode, 1, nil},
		"ip":       {awssim.PodIP, 2, []lab.Option{lab.PreStop}},
		"gated":    {awssim.PodIP, 2, []lab.Option{lab.PreStop, lab.TargetGate}},
	} {
		fronts = append(fronts, s.Expose(workload, shape.routing, lab.RealBinding))
		s.Deployment(workload, shape.pods, shape.options...)
	}
	for _, front := range fronts {
		front.Mark()
	}
	return s, fronts
}

// expectNoRequestLost also checks that it was the controller that took the targets out and passed the gates.
func (s *story) expectNoRequestLost(fronts []*lab.Front) {
	s.t.Helper()
	for _, front := range fronts {
		front.ExpectNoFailure()
	}
	deregisters := func(c awssim.Call) bool { return c.Action == "elasticloadbalancing:DeregisterTargets" }
	assert.True(s.t, slices.ContainsFunc(s.AWS.Writes(), deregisters))
	s.ExpectFloor("gated", 1)
	for _, pod := range s.Pods("gated") {
		assert.True(s.t, kube.HasCondition(&pod, lab.TargetGateOf("gated")), pod.Name)
	}
}
