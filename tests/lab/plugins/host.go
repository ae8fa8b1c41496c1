// Package plugins serves the "aws" and "kubernetes" Pulumi providers from inside the lab.
package plugins

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

// Factories make a new instance of each provider, by package name.
type Factories map[string]func() pulumirpc.ResourceProviderServer

// Host answers the shims on PATH until ctx ends, and returns the address that they are to dial.
// Each shim gets a provider instance of its own, which lives as long as the shim does.
func Host(ctx context.Context, providers Factories) (string, error) {
	listener, err := proc.Listen()
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			shim, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = shim.Close() }()
				defer context.AfterFunc(ctx, func() { _ = shim.Close() })()
				if err := serveShim(shim, providers); err != nil {
					// The engine shows what a plugin prints in place of its port.
					_, _ = fmt.Fprintln(shim, err)
				}
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func serveShim(shim net.Conn, providers Factories) error {
	name, err := bufio.NewReader(shim).ReadString('\n')
	if err != nil {
		return err
	}
	newProvider, known := providers[strings.TrimSpace(name)]
	if !known {
		return fmt.Errorf("the lab has no provider %q", name)
	}
	listener, err := proc.Listen()
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	defer server.Stop()
	pulumirpc.RegisterResourceProviderServer(server, newProvider())
	go func() { _ = server.Serve(listener) }()
	if _, err := fmt.Fprintln(shim, proc.Port(listener)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, shim)
	return err
}

// base is what both providers answer alike. Neither accepts secrets, so the engine unwraps them on
// the way in and marks them again on the way out.
type base struct {
	pulumirpc.UnimplementedResourceProviderServer
	version string
}

func (b base) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: b.version}, nil
}

func (base) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

type object = map[string]any

// edited returns a shallow copy of s with changes made. A nil value removes its key.
func edited(s *structpb.Struct, changes map[string]*structpb.Value) *structpb.Struct {
	if s == nil {
		return nil
	}
	out := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for _, fields := range []map[string]*structpb.Value{s.GetFields(), changes} {
		for key, value := range fields {
			out.Fields[key] = value
			if value == nil {
				delete(out.Fields, key)
			}
		}
	}
	return out
}

func stringAt(s *structpb.Struct, key string) string { return s.GetFields()[key].GetStringValue() }

// properties declares schema properties that share a type.
func properties(typ object, names ...string) object {
	declared := object{}
	for _, name := range names {
		declared[name] = typ
	}
	return declared
}

var anyType = object{"$ref": "pulumi.json#/Any"}
