// Package cloud talks to AWS as the identity of the user's AWS provider.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// Identity is the part of an AWS provider's configuration that says who calls
// and where. The JSON names are the provider's own.
type Identity struct {
	Region                 string              `json:"region,omitempty"`
	Profile                string              `json:"profile,omitempty"`
	AccessKey              string              `json:"accessKey,omitempty"`
	SecretKey              string              `json:"secretKey,omitempty"`
	Token                  string              `json:"token,omitempty"`
	SharedConfigFiles      []string            `json:"sharedConfigFiles,omitempty"`
	SharedCredentialsFiles []string            `json:"sharedCredentialsFiles,omitempty"`
	WebIdentity            *Role               `json:"assumeRoleWithWebIdentity,omitempty"`
	AssumeRole             *Role               `json:"assumeRole,omitempty"`  // version 6
	AssumeRoles            []Role              `json:"assumeRoles,omitempty"` // version 7
	Endpoints              []map[string]string `json:"endpoints,omitempty"`
	UseFIPSEndpoint        bool                `json:"useFipsEndpoint,omitempty"`
	UseDualStackEndpoint   bool                `json:"useDualstackEndpoint,omitempty"`
	STSRegion              string              `json:"stsRegion,omitempty"`
	HTTPProxy              string              `json:"httpProxy,omitempty"`
	HTTPSProxy             string              `json:"httpsProxy,omitempty"`
	NoProxy                string              `json:"noProxy,omitempty"`
	CustomCABundle         string              `json:"customCaBundle,omitempty"`
	Insecure               bool                `json:"insecure,omitempty"`
}

// Role is one step in a chain of assumed roles.
type Role struct {
	RoleARN              string            `json:"roleArn,omitempty"`
	SessionName          string            `json:"sessionName,omitempty"`
	ExternalID           string            `json:"externalId,omitempty"`
	SourceIdentity       string            `json:"sourceIdentity,omitempty"`
	Duration             string            `json:"duration,omitempty"`
	Policy               string            `json:"policy,omitempty"`
	PolicyARNs           []string          `json:"policyArns,omitempty"`
	Tags                 map[string]string `json:"tags,omitempty"`
	TransitiveTagKeys    []string          `json:"transitiveTagKeys,omitempty"`
	WebIdentityToken     string            `json:"webIdentityToken,omitempty"`
	WebIdentityTokenFile string            `json:"webIdentityTokenFile,omitempty"`
}

// Account is AWS as one identity sees it.
type Account struct {
	config   aws.Config
	identity Identity
}

// EKS throttles early, and a roll should not stop for that.
const maxAttempts = 8

// Open prepares clients for an identity. Credentials are fetched on first use,
// and again whenever they expire.
func Open(ctx context.Context, id Identity) (*Account, error) {
	transport, err := id.transportOptions()
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, append(id.loadOptions(), transport...)...)
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is known: set `region`, or AWS_REGION")
	}
	a := &Account{config: cfg, identity: id}
	if web := id.WebIdentity; web != nil && web.RoleARN != "" {
		a.config.Credentials = aws.NewCredentialsCache(web.assumeWithToken(a.sts(cfg.Region)))
	}
	roles := id.AssumeRoles
	if len(roles) == 0 && id.AssumeRole != nil {
		roles = []Role{*id.AssumeRole}
	}
	for _, role := range roles {
		if role.RoleARN != "" { // the provider skips an empty block too
			a.config.Credentials = aws.NewCredentialsCache(role.assume(a.sts(cfg.Region)))
		}
	}
	return a, nil
}

// NewAccount returns the account that a finished configuration reaches.
func NewAccount(cfg aws.Config) *Account { return &Account{config: cfg} }

// Region is where the account's calls go unless they name another.
func (a *Account) Region() string { return a.config.Region }

func (id Identity) loadOptions() []func(*config.LoadOptions) error {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(id.Region),
		config.WithSharedConfigProfile(id.Profile),
		config.WithSharedConfigFiles(expandPaths(id.SharedConfigFiles)),
		config.WithSharedCredentialsFiles(expandPaths(id.SharedCredentialsFiles)),
		config.WithRetryMaxAttempts(maxAttempts),
		config.WithLogger(logging.Nop{}),
		// A profile can assume a role too, with a client that the SDK makes.
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), useAmbientEndpoint, id.routeSTS)
			}
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), useAmbientEndpoint, id.routeSTS)
			}
		}),
	}
	if id.AccessKey != "" {
		keys := credentials.NewStaticCredentialsProvider(id.AccessKey, id.SecretKey, id.Token)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	if id.UseFIPSEndpoint {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if id.UseDualStackEndpoint {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	return options
}

// expandPath expands $VAR and then ~, as the AWS provider does.
func expandPath(path string) string {
	path = os.ExpandEnv(path)
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

func expandPaths(paths []string) (expanded []string) {
	for _, path := range paths {
		expanded = append(expanded, expandPath(path))
	}
	return expanded
}

func (r Role) assume(client *sts.Client) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, r.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = r.SessionName, r.duration()
		o.Policy, o.PolicyARNs = optional(r.Policy), r.policies()
		o.ExternalID, o.SourceIdentity = optional(r.ExternalID), optional(r.SourceIdentity)
		o.TransitiveTagKeys = r.TransitiveTagKeys
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			o.Tags = append(o.Tags, ststypes.Tag{Key: aws.String(key), Value: aws.String(r.Tags[key])})
		}
	})
}

func (r Role) assumeWithToken(client *sts.Client) aws.CredentialsProvider {
	var token stscreds.IdentityTokenRetriever = literalToken(r.WebIdentityToken)
	if r.WebIdentityToken == "" {
		token = stscreds.IdentityTokenFile(expandPath(cmp.Or(r.WebIdentityTokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))))
	}
	return stscreds.NewWebIdentityRoleProvider(client, r.RoleARN, token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName, o.Duration = r.SessionName, r.duration()
		o.Policy, o.PolicyARNs = optional(r.Policy), r.policies()
	})
}

// duration is zero, the SDK's default, for text that the AWS provider will refuse anyway.
func (r Role) duration() time.Duration {
	d, _ := time.ParseDuration(r.Duration)
	return d
}

func (r Role) policies() (policies []ststypes.PolicyDescriptorType) {
	for _, arn := range r.PolicyARNs {
		policies = append(policies, ststypes.PolicyDescriptorType{Arn: aws.String(arn)})
	}
	return policies
}

type literalToken string

func (t literalToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// ErrNotFound says that a cluster or a node group does not exist.
var ErrNotFound = errors.New("not found")

// ErrDenied says that IAM refused a call.
var ErrDenied = errors.New("the AWS identity needs the IAM permission")

// ErrExpired says that the identity's credentials have expired, and that the SDK has no way to renew them.
var ErrExpired = errors.New("the AWS credentials have expired")

// explain words the outcome of an API call. action is its name in IAM.
func explain(err error, action, subject string) error {
	var api smithy.APIError
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*ssocreds.InvalidTokenError)),
		errors.As(err, &api) && slices.Contains([]string{"ExpiredToken", "ExpiredTokenException", "RequestExpired"}, api.ErrorCode()):
		return fmt.Errorf("%w: %s on %s: %w", ErrExpired, action, subject, err)
	case !errors.As(err, &api):
		return fmt.Errorf("%s on %s: %w", action, subject, err)
	case api.ErrorCode() == "ResourceNotFoundException", api.ErrorCode() == "NotFoundException":
		return fmt.Errorf("%s: %w", subject, ErrNotFound)
	case strings.HasPrefix(api.ErrorCode(), "AccessDenied"), api.ErrorCode() == "UnauthorizedOperation":
		return fmt.Errorf("%w %s on %s: %w", ErrDenied, action, subject, api)
	default:
		return fmt.Errorf("%s on %s: %w", action, subject, api)
	}
}
