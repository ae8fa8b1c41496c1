package awssim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// VPC is the id of the only VPC.
const VPC = "vpc-0123456789abcdef0"

// A BalancerType is a kind of load balancer, in AWS's words.
type BalancerType string

// The types. A Network Load Balancer is slow to register and deregister, and does not balance across zones.
const (
	Classic     BalancerType = "classic"
	Application BalancerType = "application"
	Network     BalancerType = "network"
)

// A LoadBalancer is one whose targets a controller in the cluster registers.
type LoadBalancer struct {
	Type     BalancerType
	Routing  Routing
	Workload string
	// RealController leaves the registering to a program that calls the simulator.
	RealController bool
}

// Provision makes a load balancer. It returns its host name, and the ARN of its target group or the name of a classic one.
func (c *Cluster) Provision(lb LoadBalancer) (hostName, name string) {
	c.aws.locked(func() {
		f := newFront(c, lb)
		hostName, name = f.hostName(), lb.Workload
		if lb.Type != Classic {
			name = c.elbARN("targetgroup/"+lb.Workload, 0)
		}
		c.aws.fronts[balancer(name)] = f
	})
	return hostName, name
}

func (c *Cluster) elbARN(resource string, id int) string {
	return fmt.Sprintf("arn:aws:elasticloadbalancing:%s:%s:%s/%016x", c.Region, Account, resource, id)
}

func (f *front) arn() string {
	return f.cluster.elbARN(fmt.Sprintf("loadbalancer/%.3s/%s", f.Type, f.Workload), 0)
}

func (f *front) hostName() string {
	if f.Type == Network {
		return fmt.Sprintf("%s-0123456789abcdef.elb.%s.amazonaws.com", f.Workload, f.cluster.Region)
	}
	return fmt.Sprintf("%s-1234567890.%s.elb.amazonaws.com", f.Workload, f.cluster.Region)
}

// provisioned returns the sorted names of a region's load balancers of one kind.
func (a *AWS) provisioned(region, kind string) (names []string) {
	for _, b := range slices.Sorted(maps.Keys(a.fronts)) {
		if f := a.fronts[b]; f.Type != "" && f.cluster.Region == region && b.kind() == kind {
			names = append(names, string(b))
		}
	}
	return names
}

// describeLoadBalancers is a call of both APIs, which only their versions tell apart.
// Its pages are short, so that a client has to turn them.
func (a *AWS) describeLoadBalancers(r *request) (any, error) {
	kind, list := targetGroup, "LoadBalancers"
	if r.FormValue("Version") == "2012-06-01" {
		kind, list = classic, "LoadBalancerDescriptions"
	}
	if len(r.parameters("Marker", "PageSize")) > 0 {
		return nil, invalidQuery("the lab only lists all load balancers")
	}
	page, next := paged(a.provisioned(r.region, kind), r.FormValue("Marker"), 3)
	var members []xmlText
	for _, name := range page {
		f := a.fronts[balancer(name)]
		fields := []xmlText{text("LoadBalancerName", f.Workload), text("DNSName", f.hostName())}
		if kind == targetGroup {
			fields = append(fields, text("LoadBalancerArn", f.arn()), text("Type", f.Type))
		}
		members = append(members, element("member", fields...))
	}
	if next == "" {
		return r.answer(element(list, members...))
	}
	return r.answer(element(list, members...), text("NextMarker", next))
}

func (a *AWS) describeTargetGroups(r *request) (any, error) {
	arn := r.FormValue("LoadBalancerArn")
	for _, name := range a.provisioned(r.region, targetGroup) {
		if f := a.fronts[balancer(name)]; f.arn() == arn {
			return r.answer(element("TargetGroups", element("member", text("TargetGroupArn", name), text("TargetGroupName", f.Workload),
				text("TargetType", f.Routing.TargetType()), element("LoadBalancerArns", text("member", arn)))))
		}
	}
	return nil, refusal(http.StatusBadRequest, "LoadBalancerNotFound", "Load balancer '%s' not found", arn)
}

// describeVPCs tells the Load Balancer Controller that the pods' addresses are inside the VPC.
func describeVPCs(*request) (any, error) {
	block := element("item", text("cidrBlock", kube.PodNetwork), element("cidrBlockState", text("state", "associated")))
	vpc := element("item", text("vpcId", VPC), element("cidrBlockAssociationSet", block))
	return element("DescribeVpcsResponse", element("vpcSet", vpc)), nil
}

// describeSecurityGroups tells the controller that it has no rules to clean up.
func describeSecurityGroups(*request) (any, error) {
	return element("DescribeSecurityGroupsResponse", element("securityGroupInfo")), nil
}
