package provider

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Messages quote the cluster, AWS and gates. Every message and error leaves the plugin through asText.

// asText keeps a message from being taken for commands, by Pulumi's CLI or by a terminal.
// The CLI has no escape for the <{% of its colours, and panics at a colour that it does not know.
func asText(message string) string {
	var text strings.Builder
	for _, r := range strings.ReplaceAll(message, "<{%", "< {%") { // which also mends invalid UTF-8, as gRPC demands
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&text, `\x%02x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// errorAsText keeps the error's code and its details, such as the state of a Drain that failed.
func errorAsText[Response any](response Response, err error) (Response, error) {
	if err == nil || asText(err.Error()) == err.Error() {
		return response, err
	}
	failure := status.Convert(err).Proto()
	failure.Message = asText(failure.GetMessage())
	return response, status.ErrorProto(failure)
}

// textErrors applies errorAsText to each call that can fail with a message of ours.
type textErrors struct {
	pulumirpc.ResourceProviderServer
}

func (s textErrors) Construct(ctx context.Context, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	return errorAsText(s.ResourceProviderServer.Construct(ctx, req))
}

func (s textErrors) Invoke(ctx context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	return errorAsText(s.ResourceProviderServer.Invoke(ctx, req))
}

func (s textErrors) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return errorAsText(s.ResourceProviderServer.Check(ctx, req))
}

func (s textErrors) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return errorAsText(s.ResourceProviderServer.Diff(ctx, req))
}

func (s textErrors) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	return errorAsText(s.ResourceProviderServer.Create(ctx, req))
}

func (s textErrors) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	return errorAsText(s.ResourceProviderServer.Update(ctx, req))
}

func (s textErrors) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return errorAsText(s.ResourceProviderServer.Delete(ctx, req))
}
