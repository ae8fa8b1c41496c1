package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// ClusterRef names a cluster.
type ClusterRef struct {
	Region string
	Name   string
}

// Cluster is what DescribeCluster says.
type Cluster struct {
	Endpoint    string
	CA          []byte
	Version     string
	PrivateOnly bool
}

func (a *Account) eks(region string) *eks.Client { return eks.NewFromConfig(a.in(region, "eks")) }

// Cluster describes a cluster. One that is being deleted is ErrNotFound.
func (a *Account) Cluster(ctx context.Context, ref ClusterRef) (Cluster, error) {
	out, err := a.eks(ref.Region).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &ref.Name})
	if err != nil {
		return Cluster{}, explain(err, "eks:DescribeCluster", "cluster "+ref.Name)
	}
	c := out.Cluster
	if c.Status == ekstypes.ClusterStatusDeleting {
		return Cluster{}, fmt.Errorf("cluster %s: %w", ref.Name, ErrNotFound)
	}
	cluster := Cluster{
		Endpoint:    aws.ToString(c.Endpoint),
		Version:     aws.ToString(c.Version),
		PrivateOnly: c.ResourcesVpcConfig != nil && !c.ResourcesVpcConfig.EndpointPublicAccess,
	}
	if c.CertificateAuthority != nil {
		if cluster.CA, err = base64.StdEncoding.DecodeString(aws.ToString(c.CertificateAuthority.Data)); err != nil {
			return Cluster{}, fmt.Errorf("the certificate authority of cluster %s: %w", ref.Name, err)
		}
	}
	return cluster, nil
}

// Token signs a bearer token for a cluster. It is good for 15 minutes, or until
// the credentials behind it end.
func (a *Account) Token(ctx context.Context, ref ClusterRef) (string, error) {
	// It is EKS that sends the signed request, and only to a public host of STS. So the
	// endpoint settings, which say how this machine reaches AWS, must not apply.
	public := sts.New(sts.Options{Region: cmp.Or(a.identity.STSRegion, ref.Region, a.Region()), Credentials: a.config.Credentials})
	request, err := sts.NewPresignClient(public).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{},
		sts.WithPresignClientFromClientOptions(sts.WithAPIOptions(
			smithyhttp.SetHeaderValue("x-k8s-aws-id", ref.Name),
			smithyhttp.SetHeaderValue("X-Amz-Expires", "60"), // required, and ignored
		)))
	if err != nil {
		return "", fmt.Errorf("signing a token for cluster %s: %w", ref.Name, err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), nil
}
