package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// LoadBalancing is what a snapshot asks of AWS.
type LoadBalancing interface {
	// Find returns the balancers behind each of some host names.
	Find(ctx context.Context, hostnames []string) (map[string][]cloud.Balancer, error)
	// Ask returns a balancer with its targets.
	Ask(context.Context, cloud.Balancer) (cloud.Balancer, error)
}

const (
	// Load balancers seldom come or go, but their targets do. AWS allows an account about ten such requests a second.
	discoveryInterval                 = time.Minute
	targetInterval, intervalPerTarget = 5 * time.Second, 200 * time.Millisecond
	// A private network may have no route to the service, and the first round holds up a preview.
	firstRoundTimeout, roundTimeout = 3 * time.Second, 30 * time.Second
	concurrentQuestions             = 8
)

var errNotInAWS = errors.New("AWS lists no load balancer with its host name")

// frontPoller finds the load balancers of a cluster's Services, and stands in for the watch that AWS does not have.
type frontPoller struct {
	client kubernetes.Interface
	aws    LoadBalancing
	live   *Live

	// apis are those that may have bindings.
	apis        []string
	bound       []Front
	bindingsErr error
	byHostname  map[string][]cloud.Balancer
	lookupErr   error
	// answers holds the latest about each balancer, by its ID.
	answers map[string]Front
}

// followFronts begins once the Services are known. The channel closes after the first round, whatever comes of that.
func followFronts(ctx context.Context, client kubernetes.Interface, aws LoadBalancing, l *Live, services <-chan struct{}) <-chan struct{} {
	p := &frontPoller{
		client: client, aws: aws, live: l, byHostname: map[string][]cloud.Balancer{}, answers: map[string]Front{},
		apis: []string{"/apis/elbv2.k8s.aws/v1beta1", "/apis/eks.amazonaws.com/v1"}, // the Load Balancer Controller's, and Auto Mode's
	}
	answered := make(chan struct{})
	go func() {
		select {
		case <-services:
		case <-ctx.Done():
			return
		}
		discoveredAt, fronts := time.Now(), p.round(ctx, firstRoundTimeout, true)
		close(answered)
		for retries := p.lookupErr != nil; ; retries = false {
			rest := max(targetInterval, time.Duration(fronts)*intervalPerTarget)
			if fronts == 0 && !retries {
				rest = discoveryInterval
			}
			select {
			case <-time.After(rest):
			case <-ctx.Done():
				return
			}
			discovers := retries || time.Since(discoveredAt) >= discoveryInterval
			if fronts = p.round(ctx, roundTimeout, discovers); discovers {
				discoveredAt = time.Now()
			}
		}
	}()
	return answered
}

// round asks about every balancer once, and returns how many there are.
func (p *frontPoller) round(ctx context.Context, timeout time.Duration, discovers bool) int {
	if discovers {
		p.readBindings(ctx)
	}
	var unbound map[string]string
	p.live.Locked(func(c *Cluster) { unbound = c.unboundHostnames(p.bound) })
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if discovers {
		p.lookUp(ctx, unbound)
	}
	fronts := slices.Clone(p.bound)
	for _, service := range slices.Sorted(maps.Keys(unbound)) {
		for _, b := range p.byHostname[unbound[service]] {
			fronts = append(fronts, Front{Balancer: b, Service: service})
		}
	}
	p.ask(ctx, fronts)
	p.live.Update(func(c *Cluster) { c.SetFronts(fronts, p.bindingsErr, p.lookupErr) })
	return len(fronts)
}

// readBindings keeps what it knew if it fails.
func (p *frontPoller) readBindings(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var bound []Front
	p.bindingsErr = nil
	for _, api := range slices.Clone(p.apis) {
		fronts, err := listBindings(ctx, p.client, api)
		switch {
		case apierrors.IsNotFound(err):
			p.apis = slices.DeleteFunc(p.apis, func(other string) bool { return other == api })
		case err != nil:
			p.bindingsErr = err
		}
		bound = append(bound, fronts...)
	}
	if p.bindingsErr == nil || len(bound) > len(p.bound) {
		p.bound = bound
	}
}

// listBindings reads the TargetGroupBindings of one API. The controller's webhook has filled in the ARN and the type of each.
func listBindings(ctx context.Context, client kubernetes.Interface, api string) (fronts []Front, err error) {
	get := func(path string) ([]byte, error) {
		return client.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	}
	body, err := get(api + "/targetgroupbindings")
	if apierrors.IsForbidden(err) { // RBAC refuses a resource that does not exist as well, but anyone may ask whether it does
		if _, missing := get(api); apierrors.IsNotFound(missing) {
			return nil, missing
		}
	}
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Spec     struct {
				TargetGroupARN, TargetType string
				ServiceRef                 struct{ Name string }
			}
		}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for _, b := range list.Items {
		group := cloud.TargetGroup(b.Spec.TargetGroupARN, b.Spec.TargetType == "ip")
		fronts = append(fronts, Front{Balancer: group, Service: b.Metadata.Namespace + "/" + b.Spec.ServiceRef.Name})
	}
	return fronts, nil
}

// lookUp asks about each host name until AWS has once said whether it knows it.
func (p *frontPoller) lookUp(ctx context.Context, unbound map[string]string) {
	unknown := slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(unbound))), func(hostname string) bool {
		_, known := p.byHostname[hostname]
		return known
	})
	if len(unknown) == 0 || errors.Is(p.lookupErr, cloud.ErrDenied) {
		return
	}
	var found map[string][]cloud.Balancer
	found, p.lookupErr = p.aws.Find(ctx, unknown)
	for _, hostname := range unknown {
		if p.lookupErr == nil || len(found[hostname]) > 0 {
			p.byHostname[hostname] = found[hostname]
		}
	}
}

// ask keeps the last answer about a balancer for which there is no new one. To go by the clock would forget a target that AWS has failed.
func (p *frontPoller) ask(ctx context.Context, fronts []Front) {
	var questions errgroup.Group
	questions.SetLimit(concurrentQuestions)
	for i := range fronts {
		f, last := &fronts[i], p.answers[fronts[i].ID]
		f.Targets, f.Draining, f.AskedAt, f.Err = last.Targets, last.Draining, last.AskedAt, last.Err
		if errors.Is(last.Err, cloud.ErrDenied) {
			continue
		}
		questions.Go(func() error {
			askedAt := time.Now()
			answer, err := p.aws.Ask(ctx, f.Balancer)
			if f.Err = err; err == nil {
				f.Targets, f.Draining, f.AskedAt = answer.Targets, answer.Draining, askedAt
			}
			return nil
		})
	}
	_ = questions.Wait()
	for _, f := range fronts {
		p.answers[f.ID] = f
	}
}
