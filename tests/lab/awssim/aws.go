// Package awssim simulates, on one loopback endpoint, the parts of AWS that a node group touches:
// EKS, STS, Service Quotas, launch templates, AMIs, SSM parameters, CloudWatch alarms, Auto Scaling groups,
// and load balancers with the health of their targets.
package awssim

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"
)

// Account is the only AWS account.
const Account = "123456789012"

// A Call is one request to AWS, answered or refused.
type Call struct {
	At time.Time
	// Action is spelled as in IAM, such as "eks:DeleteNodegroup".
	Action string
	// Group is the node group that the call is about, if any.
	Group            string
	Identity, Region string
	Write            bool
	// ByProvider tells the AWS provider's calls from the product's.
	ByProvider bool
}

// AWS is the simulator. One lock guards all of it, its clusters too.
type AWS struct {
	// URL is the value for AWS_ENDPOINT_URL.
	URL string

	ctx      context.Context
	report   func(error)
	endpoint *Endpoint

	mu            sync.Mutex
	calls         []Call
	denials       []*denial
	identities    map[string]Identity // by access key
	tokensNotFrom time.Time
	// expired is true while ExpireCredentials lasts.
	expired    bool
	clusters   map[string]*Cluster
	groupQuota int
	vCPUQuota  int
	templates  []LaunchTemplate
	parameters map[string]ssmParameter
	images     map[string]Image
	alarms     map[string]alarm
	configFile string
	fronts     map[balancer]*front
	// alarmCalls are the times of the latest calls of DescribeAlarms.
	alarmCalls []time.Time

	emptyFirstPages, scopedToGroups bool
	// firstCluster takes the self-managed groups that name no other.
	firstCluster  *Cluster
	instanceIDs   int
	templateIDs   int
	instanceLimit *int
	// anyTokenEndpoint is set by AcceptTokensForAnyEndpoint.
	anyTokenEndpoint bool
}

type denial struct {
	action     string
	identities []string
}

// Start serves at an endpoint until Stop. It keeps AWS profiles in configFile, and gives report the errors of its
// background work, which ends with ctx.
func Start(ctx context.Context, endpoint *Endpoint, configFile string, report func(error)) *AWS {
	a := &AWS{
		URL: endpoint.URL(), endpoint: endpoint, ctx: ctx, report: report, configFile: configFile, groupQuota: 30,
		identities: map[string]Identity{Admin.AccessKey: Admin},
		clusters:   map[string]*Cluster{},
		parameters: map[string]ssmParameter{},
		images:     map[string]Image{},
		alarms:     map[string]alarm{},
		fronts:     map[balancer]*front{},
	}
	mux := http.NewServeMux()
	a.routeEKS(mux)
	a.routeCloudWatch(mux)
	mux.HandleFunc("POST /{$}", a.serveRPC)
	mux.HandleFunc("POST /token-review/{cluster}", a.reviewToken)
	endpoint.routes.Store(mux)
	return a
}

// Stop leaves the endpoint, and cuts off the calls that are under way.
func (a *AWS) Stop() {
	a.endpoint.routes.Store(http.NewServeMux())
	a.endpoint.server.CloseClientConnections()
}

// Calls returns every call so far, in order.
func (a *AWS) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// Writes returns the calls so far that ask for a change.
func (a *AWS) Writes() []Call {
	return slices.DeleteFunc(a.Calls(), func(c Call) bool { return !c.Write })
}

// EmptyFirstPages has each listing of Auto Scaling groups begin with an empty page, as any page may be while more follow.
func (a *AWS) EmptyFirstPages() { a.locked(func() { a.emptyFirstPages = true }) }

// ScopeToGroups refuses to end an instance that is in no group, as a policy does that names the groups.
func (a *AWS) ScopeToGroups() { a.locked(func() { a.scopedToGroups = true }) }

// Deny refuses an IAM action to the named identities, or to all if none is named, until heal is called.
func (a *AWS) Deny(action string, identities ...string) (heal func()) {
	d := &denial{action, identities}
	a.locked(func() { a.denials = append(a.denials, d) })
	return func() {
		a.locked(func() { a.denials = slices.DeleteFunc(a.denials, func(other *denial) bool { return other == d }) })
	}
}

// SetVCPUQuota sets what Service Quotas says of every family of instances. Only LimitInstances makes launches fail.
func (a *AWS) SetVCPUQuota(vCPUs int) { a.locked(func() { a.vCPUQuota = vCPUs }) }

// SetGroupQuota sets how many node groups a cluster may have.
func (a *AWS) SetGroupQuota(groups int) { a.locked(func() { a.groupQuota = groups }) }

func (a *AWS) locked(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

// A request is an authenticated call.
type request struct {
	*http.Request
	caller Identity
	region string
	// group is set by handlers that find the node group's name outside the path.
	group string
	// work runs without the lock, once the handler has accepted the request.
	work func()
}

// A handler runs under the lock and returns the response's body.
type handler func(*request) (any, error)

type object = map[string]any

type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func refusal(status int, code, format string, args ...any) error {
	return &apiError{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "InvalidParameterException", format, args...)
}

func (r *request) decode(into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		return invalid("malformed request: %v", err)
	}
	return nil
}

var (
	credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	readOnlyAction  = regexp.MustCompile(`:(Describe|List|Get|AssumeRole)`)
)

// signer returns who signed the request, and for which region and service.
func signer(r *http.Request) (accessKey, region, service string) {
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		return scope[1], scope[2], scope[3]
	}
	return "", "", ""
}

// latency is less than AWS ever has. The SDK in the Terraform provider drops a connection whose
// answer overtakes its own bookkeeping of the request, as one on loopback can on a busy machine.
const latency = 10 * time.Millisecond

func (a *AWS) serve(w http.ResponseWriter, r *http.Request, action string, handle handler) {
	req := &request{Request: r, group: r.PathValue("group")}
	body, err := a.dispatch(req, action, handle)
	time.Sleep(latency)
	if req.work != nil {
		// The provider's waiters back off fast, so quick work is best done before their first poll.
		done := make(chan struct{})
		go func() { defer close(done); req.work() }()
		select {
		case <-done:
		case <-time.After(250 * time.Millisecond):
		}
	}
	if err != nil {
		refused := &apiError{http.StatusInternalServerError, "ServerException", err.Error()}
		errors.As(err, &refused)
		w.Header().Set("X-Amzn-Errortype", refused.code)
		if r.Header.Get("X-Amzn-Query-Mode") == "true" {
			w.Header().Set("X-Amzn-Query-Error", queryCode(refused.code)+";Sender")
		}
		w.WriteHeader(refused.status)
		body = errorBody(action, refused)
	}
	_, _ = w.Write(body) // It fails only when the client has gone.
}

func (a *AWS) dispatch(r *request, action string, handle handler) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	accessKey, region, _ := signer(r.Request)
	caller, known := a.identities[accessKey]
	r.caller, r.region = caller, region
	defer func() {
		a.calls = append(a.calls, Call{
			At: time.Now(), Action: action, Group: r.group, Identity: caller.Name, Region: region,
			Write: !readOnlyAction.MatchString(action), ByProvider: strings.Contains(r.UserAgent(), "terraform-provider-aws"),
		})
	}()
	switch {
	case action == assumeWithWebIdentity: // which is not signed
	case a.expired:
		return nil, refusal(http.StatusForbidden, "ExpiredTokenException", "The security token included in the request is expired")
	case !known:
		return nil, refusal(http.StatusForbidden, "UnrecognizedClientException", "The security token included in the request is invalid.")
	}
	for _, d := range a.denials {
		if d.action == action && (len(d.identities) == 0 || slices.Contains(d.identities, caller.Name)) {
			return nil, refusal(http.StatusForbidden, "AccessDeniedException", "User: %s is not authorized to perform: %s", caller.ARN, action)
		}
	}
	response, err := handle(r)
	if err != nil {
		return nil, err
	}
	switch response := response.(type) {
	case xmlText:
		return []byte(response), nil
	case cbor.Map:
		return cbor.Encode(response), nil
	}
	return json.Marshal(response)
}

// serveRPC answers the services that name the action in a header or a form, rather than in the path.
func (a *AWS) serveRPC(w http.ResponseWriter, r *http.Request) {
	_, _, service := signer(r)
	_, operation, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !isJSON {
		operation = r.FormValue("Action")
	}
	action := cmp.Or(service, "sts") + ":" + operation
	handle, simulated := map[string]handler{
		"sts:GetCallerIdentity":                                    a.getCallerIdentity,
		"sts:AssumeRole":                                           a.assumeRole,
		assumeWithWebIdentity:                                      a.assumeRole,
		"servicequotas:GetServiceQuota":                            a.getServiceQuota,
		"ssm:GetParameter":                                         a.getParameter,
		"ec2:DescribeLaunchTemplateVersions":                       a.describeLaunchTemplateVersions,
		"ec2:CreateLaunchTemplate":                                 a.createLaunchTemplate,
		"ec2:DeleteLaunchTemplate":                                 a.deleteLaunchTemplate,
		"ssm:GetParametersByPath":                                  a.getParametersByPath,
		"ec2:DescribeImages":                                       a.describeImages,
		"ec2:DescribeInstanceTypes":                                describeInstanceTypes,
		"ec2:DescribeInstanceTypeOfferings":                        describeOfferings,
		"ec2:DescribeInstances":                                    a.describeInstances,
		"ec2:DescribeSubnets":                                      describeSubnets,
		"ec2:DescribeVpcs":                                         describeVPCs,
		"ec2:DescribeSecurityGroups":                               describeSecurityGroups,
		"elasticloadbalancing:DescribeLoadBalancers":               a.describeLoadBalancers,
		"elasticloadbalancing:DescribeTargetGroups":                a.describeTargetGroups,
		"elasticloadbalancing:DescribeTargetHealth":                a.describeTargetHealth,
		"elasticloadbalancing:DescribeInstanceHealth":              a.describeInstanceHealth,
		"elasticloadbalancing:RegisterTargets":                     a.register(targetGroup, true),
		"elasticloadbalancing:DeregisterTargets":                   a.register(targetGroup, false),
		"elasticloadbalancing:RegisterInstancesWithLoadBalancer":   a.register(classic, true),
		"elasticloadbalancing:DeregisterInstancesFromLoadBalancer": a.register(classic, false),
	}[action]
	if service == "autoscaling" {
		handle, simulated = a.autoScalingHandlers()[operation]
	}
	if !simulated {
		handle = func(*request) (any, error) {
			return nil, refusal(http.StatusBadRequest, "InvalidAction", "the lab does not simulate %s", action)
		}
	}
	a.serve(w, r, action, handle)
}

func errorBody(action string, e *apiError) []byte {
	detail := element("Error", text("Code", queryCode(e.code)), text("Message", e.message))
	switch service, _, _ := strings.Cut(action, ":"); service {
	case "ec2":
		code := strings.Replace(e.code, "AccessDeniedException", "UnauthorizedOperation", 1)
		return []byte(element("Response", element("Errors", element("Error", text("Code", code), text("Message", e.message)))))
	case "sts", "autoscaling", "elasticloadbalancing":
		return []byte(element("ErrorResponse", detail))
	case "cloudwatch":
		return cbor.Encode(cbor.Map{"__type": cbor.String("com.amazon.coral.service#" + e.code), "message": cbor.String(e.message)})
	}
	body, _ := json.Marshal(map[string]string{"__type": e.code, "message": e.message}) // Strings always marshal.
	return body
}

// queryCode spells an error's code as the services do that speak, or once spoke, the query protocol.
func queryCode(code string) string {
	if code == "AccessDeniedException" || code == "ExpiredTokenException" {
		return strings.TrimSuffix(code, "Exception")
	}
	return code
}

// emptyPage is a token that sorts before any key.
const emptyPage = " "

// paged cuts one page out of sorted keys. A token is the last key of the page before.
func paged(keys []string, token string, size int) (page []string, next string) {
	page = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key <= token })
	if len(page) > size {
		return page[:size], page[size-1]
	}
	return page, ""
}

// xmlText is well-formed XML, for the query protocols.
type xmlText string

func element(name string, children ...xmlText) xmlText {
	var inner xmlText
	for _, child := range children {
		inner += child
	}
	return xmlText(fmt.Sprintf("<%s>%s</%[1]s>", name, inner))
}

func text(name string, value any) xmlText {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, fmt.Append(nil, value)) // A Builder never fails.
	return element(name, xmlText(escaped.String()))
}

func result(operation string, children ...xmlText) xmlText {
	return element(operation+"Response", element(operation+"Result", children...))
}
