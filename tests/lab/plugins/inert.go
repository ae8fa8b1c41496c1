package plugins

import (
	"context"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// Resource types that a group can refer to, and that exist only in Pulumi's state. The input `name` is their id, and replaces them.
const (
	RoleToken          = "aws:iam/role:Role"
	SecurityGroupToken = "aws:ec2/securityGroup:SecurityGroup"
)

// withInertTypes serves those itself, and passes the rest on.
type withInertTypes struct{ *awsProvider }

func isInert(urn string) bool {
	return strings.Contains(urn, RoleToken+"::") || strings.Contains(urn, SecurityGroupToken+"::")
}

func inertSchema() object {
	text := object{"type": "string"}
	return properties(object{"inputProperties": properties(text, "name"), "properties": properties(text, "name", "arn")}, RoleToken, SecurityGroupToken)
}

func (p withInertTypes) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	if !isInert(req.GetUrn()) {
		return p.awsProvider.Check(ctx, req)
	}
	return &pulumirpc.CheckResponse{Inputs: req.GetNews()}, nil
}

func (p withInertTypes) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	switch {
	case !isInert(req.GetUrn()):
		return p.awsProvider.Diff(ctx, req)
	case stringAt(req.GetNews(), "name") == req.GetId():
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}, nil
	}
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Replaces: []string{"name"}}, nil
}

func (p withInertTypes) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	switch {
	case !isInert(req.GetUrn()):
		return p.awsProvider.Create(ctx, req)
	case req.GetPreview():
		return &pulumirpc.CreateResponse{Properties: req.GetProperties()}, nil
	}
	name := stringAt(req.GetProperties(), "name")
	outputs, err := structpb.NewStruct(object{"id": name, "name": name, "arn": "arn:aws:iam::123456789012:role/" + name})
	return &pulumirpc.CreateResponse{Id: name, Properties: outputs}, err
}

func (p withInertTypes) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	if !isInert(req.GetUrn()) {
		return p.awsProvider.Delete(ctx, req)
	}
	return &emptypb.Empty{}, nil
}
