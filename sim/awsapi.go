package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	quotatypes "github.com/aws/aws-sdk-go-v2/service/servicequotas/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

const (
	region      = "us-west-2"
	accountID   = "123456789012"
	clusterName = "sim"
	// AlarmName is the one alarm that a gate can name.
	AlarmName = "errors"
)

// awsConfig has the SDK's calls answered before they are encoded, so that none can leave the process.
func (r *Run) awsConfig() *aws.Config {
	answer := middleware.InitializeMiddlewareFunc("sim", func(
		ctx context.Context, in middleware.InitializeInput, _ middleware.InitializeHandler,
	) (out middleware.InitializeOutput, _ middleware.Metadata, err error) {
		out.Result, err = r.call(ctx, middleware.GetOperationName(ctx), in.Parameters)
		return out, middleware.Metadata{}, err
	})
	return &aws.Config{
		Region: region, Credentials: credentials.NewStaticCredentialsProvider("sim", "sim", ""), HTTPClient: nowhere{},
		Retryer:    func() aws.Retryer { return aws.NopRetryer{} },
		APIOptions: []func(*middleware.Stack) error{func(s *middleware.Stack) error { return s.Initialize.Add(answer, middleware.Before) }},
	}
}

// CutAWS keeps the product from AWS for a time. The AWS provider, which is more patient, gets through.
func (w *World) CutAWS(d time.Duration) {
	w.do(func() {
		w.tell("AWS does not answer for %s", d)
		w.awsBackAt = time.Now().Add(d)
	})
}

// ExpireAWS ends the credentials that the product has for AWS.
func (w *World) ExpireAWS() { w.do(func() { w.awsExpired = true }) }

// Deny has IAM refuse the product some calls, such as DescribeAutoScalingGroups, and no others.
func (w *World) Deny(operations ...string) {
	w.do(func() {
		w.denied = map[string]bool{}
		for _, operation := range operations {
			w.denied[operation] = true
		}
	})
}

func (r *Run) call(ctx context.Context, operation string, input any) (output any, err error) {
	w := r.world
	var outage time.Duration
	w.read(func() { outage = time.Until(w.awsBackAt) })
	if outage > 0 && (!sleep(ctx, min(outage, awsPatience)) || outage > awsPatience) {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("exceeded maximum number of attempts: %w", context.DeadlineExceeded))
	}
	if err := cmp.Or(r.alive.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	// Half of the time passes on the way back, so that an answer can be out of date.
	latency := w.takes(awsLatency, operation)
	time.Sleep(latency / 2)
	if reads := strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "List") || strings.HasPrefix(operation, "Get"); reads {
		w.read(func() { output, err = w.answer(operation, input) })
	} else {
		w.do(func() {
			if output, err = w.answer(operation, input); err == nil {
				r.wrote()
				w.stir()
			}
		})
	}
	time.Sleep(latency / 2)
	return output, cmp.Or(ctx.Err(), err)
}

// errNotMine passes a call on to the next service.
var errNotMine = errors.New("another service's")

// answer takes a call that no model knows for one that IAM denies.
func (w *World) answer(operation string, input any) (any, error) {
	if w.awsExpired {
		return nil, &smithy.GenericAPIError{Code: "ExpiredToken", Message: "The security token included in the request is expired"}
	}
	for _, service := range []func(any) (any, error){w.serveAutoScaling, w.serveEKS, w.serveELB, w.serveOthers} {
		if w.denied[operation] {
			break
		}
		if output, err := service(input); !errors.Is(err, errNotMine) {
			return output, err
		}
	}
	return nil, apiError("AccessDenied", "not authorized to perform "+operation)
}

func apiError(code, message string) error {
	return &smithy.GenericAPIError{Code: code, Message: message}
}

func (w *World) serveOthers(input any) (any, error) {
	switch in := input.(type) {
	case *sts.GetCallerIdentityInput:
		return &sts.GetCallerIdentityOutput{Account: new(accountID)}, nil
	case *servicequotas.GetServiceQuotaInput:
		quota := map[string]int{"eks": 30, "ec2": cmp.Or(w.limits.VCPUs, 10_000)}[*in.ServiceCode]
		return &servicequotas.GetServiceQuotaOutput{Quota: &quotatypes.ServiceQuota{Value: new(float64(quota))}}, nil
	case *ec2.DescribeInstanceTypeOfferingsInput:
		out := &ec2.DescribeInstanceTypeOfferingsOutput{}
		for _, zone := range zones {
			if zone != w.limits.ZoneWithoutARM || !isARM(in.Filters[0].Values[0]) {
				out.InstanceTypeOfferings = append(out.InstanceTypeOfferings, ec2types.InstanceTypeOffering{Location: &zone})
			}
		}
		return out, nil
	case *cloudwatch.DescribeAlarmsInput:
		alarm := cwtypes.MetricAlarm{AlarmName: new(AlarmName), StateValue: cwtypes.StateValueOk}
		if !w.alarmSince.IsZero() {
			alarm.StateValue = cwtypes.StateValueAlarm
		} else if w.alarmLacksData {
			alarm.StateValue = cwtypes.StateValueInsufficientData
		}
		return &cloudwatch.DescribeAlarmsOutput{MetricAlarms: []cwtypes.MetricAlarm{alarm}}, nil
	case *ec2.DescribeSubnetsInput:
		out := &ec2.DescribeSubnetsOutput{}
		for _, id := range in.SubnetIds {
			zone := strings.TrimPrefix(id, "subnet-")
			out.Subnets = append(out.Subnets, ec2types.Subnet{SubnetId: &id, AvailabilityZone: &zone, AvailableIpAddressCount: new(int32(w.freeAddresses(zone)))})
		}
		return out, nil
	case *ec2.DescribeLaunchTemplateVersionsInput:
		var version int64
		_, _ = fmt.Sscan(in.Versions[0], &version)
		data := &ec2types.ResponseLaunchTemplateData{ImageId: new(fmt.Sprint("ami-", version)), InstanceType: instanceType}
		return &ec2.DescribeLaunchTemplateVersionsOutput{
			LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{{VersionNumber: &version, LaunchTemplateData: data}},
		}, nil
	case *ec2.DescribeInstancesInput:
		return &ec2.DescribeInstancesOutput{Reservations: []ec2types.Reservation{{Instances: w.describeInstances()}}}, nil
	case *ec2.DescribeInstanceTypesInput:
		arch := map[bool]ec2types.ArchitectureType{true: "arm64", false: "x86_64"}[isARM(string(in.InstanceTypes[0]))]
		return &ec2.DescribeInstanceTypesOutput{InstanceTypes: []ec2types.InstanceTypeInfo{{
			InstanceType: in.InstanceTypes[0], ProcessorInfo: &ec2types.ProcessorInfo{SupportedArchitectures: []ec2types.ArchitectureType{arch}},
			VCpuInfo: &ec2types.VCpuInfo{DefaultVCpus: new(int32(nodeMilliCPU / 1000))}, MemoryInfo: &ec2types.MemoryInfo{SizeInMiB: new(int64(16384))},
		}}}, nil
	}
	return nil, errNotMine
}

// describeInstances lists those of the cluster that run, with the tags that name their groups.
func (w *World) describeInstances() (instances []ec2types.Instance) {
	for _, n := range filter(w.nodes, func(n *node) bool { return n.group == nil }) {
		instances = append(instances, ec2types.Instance{InstanceId: new(path.Base(n.Spec.ProviderID))})
	}
	for _, g := range w.groups {
		tags := []ec2types.Tag{{Key: new("aws:autoscaling:groupName"), Value: new(g.scalingName())}}
		if g.managed != nil {
			tags = append(tags, ec2types.Tag{Key: new("eks:nodegroup-name"), Value: &g.name})
		}
		for _, i := range filter(g.instances, func(i *instance) bool { return !i.off }) {
			instances = append(instances, ec2types.Instance{
				InstanceId: &i.id, Tags: tags, InstanceType: instanceType, SubnetId: new("subnet-" + i.zone),
				CpuOptions: &ec2types.CpuOptions{CoreCount: new(int32(nodeVCPUs / 2)), ThreadsPerCore: new(int32(2))},
				NetworkInterfaces: []ec2types.InstanceNetworkInterface{{
					Attachment:         &ec2types.InstanceNetworkInterfaceAttachment{DeviceIndex: new(int32(0))},
					PrivateIpAddresses: make([]ec2types.InstancePrivateIpAddress, nodeAddresses),
				}},
			})
		}
	}
	return instances
}

// nowhere is for a call that got past the models, which none should.
type nowhere struct{}

func (nowhere) Do(r *http.Request) (*http.Response, error) { panic("a request for " + r.URL.Host) }
