package site

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Network is the way to AWS and to clusters. The zero value is the real one.
type Network struct {
	// AWS takes the place of the configuration that an identity would load.
	AWS *aws.Config
	// Kubernetes carries the requests to the endpoints that EKS gives.
	Kubernetes http.RoundTripper
	// Client wraps the client that makes them.
	Client func(kubernetes.Interface) kubernetes.Interface
}

func (n Network) account(ctx context.Context, id cloud.Identity) (*cloud.Account, error) {
	if n.AWS != nil {
		return cloud.NewAccount(*n.AWS), nil
	}
	return cloud.Open(ctx, id)
}
