package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// resolveAccess finds who to be in AWS and in the cluster. In a preview either may not be known yet.
func resolveAccess(ctx context.Context, e *engine, req *pulumirpc.ConstructRequest, inputs property.Map) (access survey.Access, err error) {
	aws, explicit, err := providerSettings(ctx, e, req, "aws")
	if err != nil {
		return access, err
	}
	if !explicit {
		aws = defaultAWSSettings(req)
	}
	if region := inputs.Get("region"); !region.IsNull() {
		aws = aws.Set("region", region)
	}
	// These settings make up an identity. SDKs and the stack's configuration hand over all but the strings as JSON text.
	awsStringSettings := []string{"region", "profile", "accessKey", "secretKey", "token", "stsRegion", "httpProxy", "httpsProxy", "noProxy", "customCaBundle"}
	awsJSONSettings := []string{
		"sharedConfigFiles", "sharedCredentialsFiles", "assumeRole", "assumeRoles", "assumeRoleWithWebIdentity", "endpoints",
		"useFipsEndpoint", "useDualstackEndpoint", "insecure",
	}
	identity := map[string]any{}
	awsKnown := true
	for _, key := range awsStringSettings {
		identity[key], awsKnown = value.Plain(aws.Get(key)), awsKnown && !aws.Get(key).HasComputed()
	}
	for _, key := range awsJSONSettings {
		identity[key], awsKnown = value.Plain(aws.Get(key)), awsKnown && !aws.Get(key).HasComputed()
		if encoded, ok := identity[key].(string); ok {
			identity[key] = json.RawMessage(cmp.Or(encoded, "null"))
		}
	}
	access.AWSKnown = awsKnown
	if value.Transcode(identity, &access.AWS) != nil {
		// The cause is left out because it could quote a secret.
		return access, fmt.Errorf("the AWS provider's settings could not be read: check the types of %s",
			strings.Join(awsJSONSettings, ", "))
	}

	kubernetes := property.Map{}.Set("kubeconfig", inputs.Get("kubeconfig"))
	if inputs.Get("kubeconfig").IsNull() {
		if kubernetes, _, err = providerSettings(ctx, e, req, "kubernetes"); err != nil {
			return access, err
		}
	}
	if slices.ContainsFunc([]string{"kubeconfig", "context", "cluster"}, func(key string) bool { return kubernetes.Get(key).HasComputed() }) {
		return access, nil
	}
	source, err := kubeconfigText(kubernetes.Get("kubeconfig"))
	if err != nil {
		return access, err
	}
	// A provider with no kubeconfig of its own is given the ambient one, which we never use.
	if source != "" && (source != os.Getenv("KUBECONFIG") || !inputs.Get("kubeconfig").IsNull()) {
		access.Kubernetes.Source = source
		access.Kubernetes.Context, access.Kubernetes.Cluster = value.Text(kubernetes.Get("context")), value.Text(kubernetes.Get("cluster"))
	}
	access.ClusterKnown = awsKnown
	return access, nil
}

// kubeconfigText takes what the Kubernetes provider takes: text, or an object such as eks.Cluster's `kubeconfig`.
func kubeconfigText(kubeconfig property.Value) (string, error) {
	switch {
	case kubeconfig.IsNull(), kubeconfig.IsString():
		return value.Text(kubeconfig), nil
	case kubeconfig.IsMap():
		encoded, err := json.Marshal(value.Plain(kubeconfig))
		return string(encoded), err
	default:
		return "", errors.New("kubeconfig: must be a kubeconfig's path, its text or an object")
	}
}

// providerSettings returns the configuration of the provider that the component was given for a package.
func providerSettings(ctx context.Context, e *engine, req *pulumirpc.ConstructRequest, pkg string) (property.Map, bool, error) {
	reference := req.GetProviders()[pkg]
	end := strings.LastIndex(reference, resource.URNNameDelimiter)
	if end < 0 {
		return property.Map{}, false, nil
	}
	settings, err := e.outputsOf(ctx, resource.URN(reference[:end]))
	if err != nil {
		err = fmt.Errorf("reading the settings of the %s provider: %w", pkg, err)
	}
	return settings, true, err
}

func defaultAWSSettings(req *pulumirpc.ConstructRequest) property.Map {
	settings := map[string]property.Value{}
	for name, v := range req.GetConfig() {
		if key, err := config.ParseKey(name); err == nil && key.Namespace() == "aws" {
			settings[key.Name()] = property.New(v)
		}
	}
	return property.NewMap(settings)
}
