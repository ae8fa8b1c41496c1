package lab

import "github.com/eksroll/pulumi-eksroll/tests/lab/awssim"

// BalancerDelay is the default drain.loadBalancerDelay at the lab's speed, with as much again for a busy machine.
const BalancerDelay = "5s"

// A Front is a load balancer with a client that sends it steady requests.
type Front struct {
	cluster *Cluster
	name    string
	before  awssim.Traffic
}

// Route has a target group or a classic load balancer that a group is attached to send requests to a workload.
func (c *Cluster) Route(balancer string, routing awssim.Routing, workload string) *Front {
	c.EKS.Route(balancer, routing, workload)
	return &Front{cluster: c, name: balancer}
}

// Mark waits until the targets have settled, and counts the requests from then on.
func (f *Front) Mark() *Front {
	f.cluster.t.Helper()
	f.before = f.settle()
	return f
}

// Traffic waits until the targets have settled again, and returns the counts since the mark.
func (f *Front) Traffic() awssim.Traffic {
	f.cluster.t.Helper()
	f.settle()
	return f.SoFar()
}

// SoFar is Traffic for a load balancer that may never have a healthy target again.
func (f *Front) SoFar() awssim.Traffic {
	now, _ := f.cluster.EKS.Traffic(f.name)
	return awssim.Traffic{Sent: now.Sent - f.before.Sent, Failed: now.Failed - f.before.Failed}
}

func (f *Front) settle() (counts awssim.Traffic) {
	f.cluster.t.Helper()
	f.cluster.Eventually("the targets of "+f.name+" to settle", func() (settled bool) {
		counts, settled = f.cluster.EKS.Traffic(f.name)
		return settled
	})
	return counts
}

// ExpectNoFailure fails the test if a request has failed since the mark, or none was sent.
func (f *Front) ExpectNoFailure() {
	f.cluster.t.Helper()
	f.cluster.Eventually("the targets of "+f.name+" to settle, or a request to fail", func() bool {
		counts, settled := f.cluster.EKS.Traffic(f.name)
		return settled || counts.Failed > f.before.Failed
	})
	if counts := f.SoFar(); counts.Failed > 0 || counts.Sent == 0 {
		f.cluster.t.Errorf("%d of %d requests to %s failed", counts.Failed, counts.Sent, f.name)
	}
}
