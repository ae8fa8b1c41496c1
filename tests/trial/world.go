package trial

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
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
	ec2           *ec2.Client
	kube          kubernetes.Interface
	cluster       *ekstypes.Cluster
	// model is the cluster's own group that lends its role and subnets.
	model *ekstypes.Nodegroup
	stack
	// template is the id of the self-managed group's launch template, while there is one.
	template *string
	// lifetime ends the watches.
	lifetime  context.Context
	destroyed bool

	// before is how the groups stood when the step began.
	before []group
	// mostInstances is since then. belowBudget is since the workload was first whole.
	mostInstances atomic.Int64
	belowBudget   atomic.Bool
	endings       endings
}

// discover only reads.
func discover(ctx context.Context, t Trial, name string) (*world, error) {
	w := &world{Trial: t, name: name, eks: eks.NewFromConfig(t.AWS), scaling: autoscaling.NewFromConfig(t.AWS), ec2: ec2.NewFromConfig(t.AWS)}
	described, err := w.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &t.Cluster})
	if err != nil {
		return nil, err
	}
	ca, err := base64.StdEncoding.DecodeString(aws.ToString(described.Cluster.CertificateAuthority.Data))
	if err != nil {
		return nil, err
	}
	w.cluster, w.version = described.Cluster, aws.ToString(described.Cluster.Version)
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
