package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Client is a cluster that has answered.
type Client struct {
	kubernetes.Interface
	// ID tells one cluster from another, however they were reached: the UID of kube-system.
	ID string
	// HTTP has the credentials for any other path under Host.
	HTTP *http.Client
	Host string
}

// ErrUnreachable says that no connection could be made to the cluster's endpoint. A cluster that is only slow never gives it.
var ErrUnreachable = errors.New("the cluster does not answer")

// ErrUnauthorized says that the cluster does not know the caller.
var ErrUnauthorized = errors.New("the cluster does not accept these credentials")

// ErrForbidden says that RBAC would not allow a drain.
var ErrForbidden = errors.New("the cluster does not let this identity")

// ErrShutOut is ErrForbidden for an identity that may not even see the nodes.
var ErrShutOut = fmt.Errorf("%w", ErrForbidden)

// Permission is one verb on one resource, in one namespace or else in all.
type Permission struct{ Verb, Group, Resource, Namespace string }

func (p Permission) String() string {
	text := p.Verb + " " + strings.TrimSuffix(p.Resource+"."+p.Group, ".")
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}

// Connect checks that the cluster answers and grants every permission needed.
func Connect(ctx context.Context, config *rest.Config, needed []Permission) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "eksroll"
	config.QPS = -1 // the drain bounds its own requests, and the server has fair queueing
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.WarningHandler = rest.NoWarnings{}
	client, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("preparing a Kubernetes client: %w", err)
	}

	began := time.Now()
	if err := fetchCredentials(ctx, config); err != nil {
		return nil, err
	}
	fetching := time.Since(began)

	err = client.check(ctx, needed)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && fetching > time.Since(began)/2 {
		err = slowCredentials(config, fetching) // they left the cluster too little time to be blamed
	}
	if err != nil {
		return nil, err
	}
	return client, nil
}

func newClient(config *rest.Config) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client := &Client{Host: server.String()}
	if client.HTTP, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	client.Interface, err = kubernetes.NewForConfigAndClient(config, client.HTTP)
	return client, err
}

// check learns the cluster's ID, and names the permissions that are missing.
func (c *Client) check(ctx context.Context, needed []Permission) error {
	var missing []string
	err := Retry(ctx, func(ctx context.Context) error {
		namespace, err := c.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil {
			c.ID = string(namespace.UID)
		}
		return err
	})
	if apierrors.IsForbidden(err) {
		missing = append(missing, "get namespaces/kube-system")
	} else if err != nil {
		return classify(err)
	}
	denied, err := c.Denied(ctx, needed)
	if err != nil {
		return classify(err)
	}
	missing = append(missing, denied...)
	switch {
	case len(missing) == 0:
		return nil
	case slices.Contains(missing, Permission{Verb: "list", Resource: "nodes"}.String()):
		err = ErrShutOut
	default:
		err = ErrForbidden
	}
	return fmt.Errorf("%w %s. Bind it to the ClusterRole in eksroll's docs/permissions.md", err, strings.Join(missing, ", "))
}

// Denied names the permissions that the identity lacks.
func (c *Client) Denied(ctx context.Context, needed []Permission) ([]string, error) {
	denied := make([]string, len(needed))
	reviews, ctx := errgroup.WithContext(ctx)
	for i, permission := range needed {
		resource, subresource, _ := strings.Cut(permission.Resource, "/")
		review := &authv1.SelfSubjectAccessReview{Spec: authv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authv1.ResourceAttributes{
				Verb: permission.Verb, Group: permission.Group, Resource: resource, Subresource: subresource, Namespace: permission.Namespace,
			},
		}}
		reviews.Go(func() error {
			return Retry(ctx, func(ctx context.Context) error {
				answer, err := c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
				if err == nil && !answer.Status.Allowed {
					denied[i] = permission.String()
				}
				return err
			})
		})
	}
	err := reviews.Wait()
	return slices.DeleteFunc(denied, func(s string) bool { return s == "" }), err
}

func classify(err error) error {
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return ErrUnauthorized
	case errors.As(err, &status):
		return fmt.Errorf("the cluster answers with an error: %w", err)
	default:
		return err
	}
}
