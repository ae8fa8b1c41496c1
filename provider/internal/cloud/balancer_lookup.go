package cloud

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// LoadBalancing is Elastic Load Balancing in one region.
type LoadBalancing struct {
	account *Account
	region  string
}

// LoadBalancing returns that of a region.
func (a *Account) LoadBalancing(region string) LoadBalancing { return LoadBalancing{a, region} }

// TargetGroup names one, so that it can be asked about.
func TargetGroup(arn string, byIP bool) Balancer {
	return Balancer{ID: arn, Name: targetGroupName(arn), ByIP: byIP}
}

// Ask returns a balancer with its targets as they are now.
func (l LoadBalancing) Ask(ctx context.Context, b Balancer) (Balancer, error) {
	answer, err := l.account.balancer(ctx, l.region, b.ID, nil)
	answer.ByIP = b.ByIP
	return answer, err
}

// Find returns, for each host name that is a load balancer's, its target groups or else the classic load balancer itself.
func (l LoadBalancing) Find(ctx context.Context, hostnames []string) (map[string][]Balancer, error) {
	found := map[string][]Balancer{}
	wanted := func(dnsName *string) (string, bool) {
		hostname := strings.ToLower(aws.ToString(dnsName))
		return hostname, slices.Contains(hostnames, hostname)
	}
	client := elbv2.NewFromConfig(l.account.in(l.region, "elbv2"))
	for pages := elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return found, explain(err, "elasticloadbalancing:DescribeLoadBalancers", "the region's load balancers")
		}
		for _, b := range page.LoadBalancers {
			if hostname, ok := wanted(b.DNSName); ok {
				if found[hostname], err = targetGroupsOf(ctx, client, b); err != nil {
					return found, err
				}
			}
		}
	}
	classic := elb.NewFromConfig(l.account.in(l.region, "elb"))
	for pages := elb.NewDescribeLoadBalancersPaginator(classic, &elb.DescribeLoadBalancersInput{}); len(found) < len(hostnames) && pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return found, explain(err, "elasticloadbalancing:DescribeLoadBalancers", "the region's classic load balancers")
		}
		for _, b := range page.LoadBalancerDescriptions {
			if hostname, ok := wanted(b.DNSName); ok {
				found[hostname] = []Balancer{{ID: *b.LoadBalancerName, Name: "load balancer " + *b.LoadBalancerName}}
			}
		}
	}
	return found, nil
}

func targetGroupsOf(ctx context.Context, client *elbv2.Client, b elbv2types.LoadBalancer) (groups []Balancer, err error) {
	query := &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: b.LoadBalancerArn}
	for pages := elbv2.NewDescribeTargetGroupsPaginator(client, query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "elasticloadbalancing:DescribeTargetGroups", "load balancer "+aws.ToString(b.LoadBalancerName))
		}
		for _, g := range page.TargetGroups {
			groups = append(groups, TargetGroup(aws.ToString(g.TargetGroupArn), g.TargetType == elbv2types.TargetTypeEnumIp))
		}
	}
	return groups, nil
}
