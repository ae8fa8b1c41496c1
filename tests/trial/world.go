package trial

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// world is a Trial under way.
type world struct {
	Trial
	// name begins that of every group, and is that of the namespace.
	name, version string
	eks           *eks.Client
	scaling       *autoscaling.Client
	kube          kubernetes.Interface
	// model is the cluster's own group that lends its role and subnets.
	model *ekstypes.Nodegroup
	stack
	// lifetime ends the watches.
	lifetime  context.Context
	destroyed bool

	// before is how the groups stood when the step began.
	before []group
	// mostInstances is since then. belowBudget is since the workload was first whole.
	mostInstances atomic.Int64
	belowBudget   atomic.Bool
}

// discover only reads.
func discover(ctx context.Context, t Trial, name string) (*world, error) {
	w := &world{Trial: t, name: name, eks: eks.NewFromConfig(t.AWS), scaling: autoscaling.NewFromConfig(t.AWS)}
	described, err := w.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &t.Cluster})
	if err != nil {
		return nil, err
	}
	ca, err := base64.StdEncoding.DecodeString(aws.ToString(described.Cluster.CertificateAuthority.Data))
	if err != nil {
		return nil, err
	}
	w.version = aws.ToString(described.Cluster.Version)
	w.kube, err = kubernetes.NewForConfig(&rest.Config{
		Host: aws.ToString(described.Cluster.Endpoint), TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { return &oauth2.Transport{Source: w, Base: next} },
	})
	if err != nil {
		return nil, err
	}
	if _, err := w.kube.Discovery().ServerVersion(); err != nil {
		return nil, fmt.Errorf("reaching the cluster's API: %w", err)
	}
	others, err := w.nodegroups(ctx, func(name string) bool { return !strings.HasPrefix(name, "eksroll-trial-") })
	i := slices.IndexFunc(others, func(g *ekstypes.Nodegroup) bool {
		return g.Status == ekstypes.NodegroupStatusActive && !strings.HasPrefix(string(g.AmiType), "WINDOWS")
	})
	if err == nil && i < 0 {
		err = fmt.Errorf("cluster %s needs an ACTIVE managed Linux group, whose role and subnets the trial borrows", t.Cluster)
	}
	if err != nil {
		return nil, err
	}
	w.model = others[i]
	return w, nil
}

// Token signs one as `aws eks get-token` does. EKS is the one that calls the URL, so that names AWS's own STS.
func (w *world) Token() (*oauth2.Token, error) {
	client := sts.NewFromConfig(w.AWS, func(o *sts.Options) {
		o.BaseEndpoint = nil
		o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("x-k8s-aws-id", w.Cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))
	})
	request, err := sts.NewPresignClient(client).PresignGetCallerIdentity(context.Background(), &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, err
	}
	return &oauth2.Token{AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL))}, nil
}

// nodegroups describes those with a wanted name, oldest first.
func (w *world) nodegroups(ctx context.Context, wanted func(name string) bool) (found []*ekstypes.Nodegroup, err error) {
	for pages := eks.NewListNodegroupsPaginator(w.eks, &eks.ListNodegroupsInput{ClusterName: &w.Cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.DeleteFunc(page.Nodegroups, func(name string) bool { return !wanted(name) }) {
			described, err := w.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &w.Cluster, NodegroupName: &name})
			if errors.As(err, new(*ekstypes.ResourceNotFoundException)) {
				continue
			} else if err != nil {
				return nil, err
			}
			found = append(found, described.Nodegroup)
		}
	}
	slices.SortStableFunc(found, func(a, b *ekstypes.Nodegroup) int { return a.CreatedAt.Compare(*b.CreatedAt) })
	return found, nil
}

// group is what the checks ask of one of the trial's groups.
type group struct {
	name string
	// sizes are the minimum, the desired size and the maximum, as EKS has them.
	sizes [3]int32
	// instances are sorted, and running are those of them that are not ending.
	instances, running    []string
	tainted, discoverable bool
	suspended             int
}

func (w *world) isOurs(group string) bool { return strings.HasPrefix(group, w.name+"-") }

func (w *world) groups(ctx context.Context) (groups []group, err error) {
	ours, err := w.nodegroups(ctx, w.isOurs)
	for _, described := range ours {
		s := described.ScalingConfig
		g := group{name: aws.ToString(described.NodegroupName), sizes: [3]int32{aws.ToInt32(s.MinSize), aws.ToInt32(s.DesiredSize), aws.ToInt32(s.MaxSize)}}
		g.tainted = slices.ContainsFunc(described.Taints, func(t ekstypes.Taint) bool { return aws.ToString(t.Key) == retiringTaint })
		if described.Resources != nil && len(described.Resources.AutoScalingGroups) > 0 {
			if err := w.readScaling(ctx, &g, aws.ToString(described.Resources.AutoScalingGroups[0].Name)); err != nil {
				return nil, err
			}
		}
		groups = append(groups, g)
	}
	return groups, err
}

func (w *world) readScaling(ctx context.Context, g *group, name string) error {
	described, err := w.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	if err != nil {
		return err
	}
	for _, asg := range described.AutoScalingGroups {
		g.suspended = len(asg.SuspendedProcesses)
		for _, tag := range asg.Tags {
			g.discoverable = g.discoverable || aws.ToString(tag.Key) == discoveryTag
		}
		for _, instance := range asg.Instances {
			if instance.LifecycleState != "Terminated" {
				g.instances = append(g.instances, aws.ToString(instance.InstanceId))
			}
			if !strings.HasPrefix(string(instance.LifecycleState), "Terminat") {
				g.running = append(g.running, aws.ToString(instance.InstanceId))
			}
		}
	}
	slices.Sort(g.instances)
	return nil
}

// watch counts the instances until the context ends. It looks twice, since one look may see a group before it shrinks and the next after it grows.
func (w *world) watch(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		first, _ := w.groups(ctx) // the next look makes up for one that fails
		second, _ := w.groups(ctx)
		w.mostInstances.Store(max(w.mostInstances.Load(), int64(min(countInstances(first), countInstances(second)))))
	}, w.Poll)
}

func countInstances(groups []group) (n int) {
	for _, g := range groups {
		n += len(g.instances)
	}
	return n
}
