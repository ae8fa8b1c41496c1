package cloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// in returns the configuration for one service, named as in the provider's `endpoints`, in one region.
//
// The SDK refuses a custom endpoint beside FIPS or dual-stack, which only choose among AWS's own
// host names. The AWS provider lets the endpoint win.
func (a *Account) in(region, service string) aws.Config {
	cfg := a.config.Copy()
	cfg.Region = cmp.Or(region, cfg.Region)
	if url := a.identity.endpoint(service); url != "" {
		cfg.BaseEndpoint, cfg.ConfigSources = &url, nil // or AWS_ENDPOINT_URL_<SERVICE> would override it
	} else if cfg.BaseEndpoint != nil || hasAmbientEndpoint(cfg, service) {
		cfg.ConfigSources = slices.Concat([]any{config.LoadOptions{
			UseFIPSEndpoint: aws.FIPSEndpointStateDisabled, UseDualStackEndpoint: aws.DualStackEndpointStateDisabled,
		}}, cfg.ConfigSources)
	}
	return cfg
}

func (id Identity) endpoint(service string) (url string) {
	for _, endpoints := range id.Endpoints {
		url = cmp.Or(endpoints[service], url)
	}
	return url
}

// hasAmbientEndpoint reports whether the environment or the profile gives this one service an endpoint.
func hasAmbientEndpoint(cfg aws.Config, service string) bool {
	type endpointSource interface {
		GetServiceBaseEndpoint(ctx context.Context, sdkID string) (string, bool, error)
	}
	ctx := context.Background() // the sources are in memory
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, cfg.ConfigSources); ignored {
		return false
	}
	sdkID := cmp.Or(map[string]string{
		"autoscaling": autoscaling.ServiceID, "servicequotas": servicequotas.ServiceID, "elb": elb.ServiceID, "elbv2": elbv2.ServiceID,
	}[service], service)
	for _, source := range cfg.ConfigSources {
		if source, ok := source.(endpointSource); ok {
			if _, found, _ := source.GetServiceBaseEndpoint(ctx, sdkID); found {
				return true
			}
		}
	}
	return false
}

func (a *Account) sts(region string) *sts.Client {
	return sts.NewFromConfig(a.in(region, "sts"), a.identity.routeSTS)
}

// useAmbientEndpoint is for the clients that the SDK makes for credentials, before it has read AWS_ENDPOINT_URL.
func useAmbientEndpoint(o *sts.Options) {
	if env, err := config.NewEnvConfig(); err == nil && !aws.ToBool(env.IgnoreConfiguredEndpoints) {
		o.BaseEndpoint = cmp.Or(o.BaseEndpoint, optional(env.BaseEndpoint))
	}
}

// routeSTS applies `stsRegion` and `endpoints` to a client, whoever made it.
func (id Identity) routeSTS(o *sts.Options) {
	o.Region = cmp.Or(id.STSRegion, o.Region)
	o.BaseEndpoint = cmp.Or(optional(id.endpoint("sts")), o.BaseEndpoint)
	if o.BaseEndpoint != nil {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateDisabled
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateDisabled
	}
}
