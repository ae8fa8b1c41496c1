package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
)

const kubernetesVersion = "4.34.2"

// kubernetesProvider is a small stand-in for pulumi-kubernetes: it applies any object server-side,
// and waits for a Deployment's rollout.
type kubernetesProvider struct {
	base
	defaultKubeconfig string
	client            dynamic.Interface
	mapper            meta.RESTMapper
}

// NewKubernetesProvider returns an instance that uses defaultKubeconfig unless configured with another.
func NewKubernetesProvider(defaultKubeconfig string) pulumirpc.ResourceProviderServer {
	return &kubernetesProvider{base: base{version: kubernetesVersion}, defaultKubeconfig: defaultKubeconfig}
}

func (p *kubernetesProvider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	config := properties(object{"type": "string"}, "kubeconfig", "context")
	fields := properties(anyType, "apiVersion", "kind", "metadata", "spec", "data")
	resources := properties(object{"inputProperties": fields, "properties": fields},
		"kubernetes:apps/v1:Deployment", "kubernetes:apps/v1:DaemonSet", "kubernetes:apps/v1:StatefulSet", "kubernetes:batch/v1:Job",
		"kubernetes:policy/v1:PodDisruptionBudget", "kubernetes:core/v1:ConfigMap", "kubernetes:core/v1:Namespace", "kubernetes:core/v1:Pod")
	spec, err := json.Marshal(object{
		"name": "kubernetes", "version": kubernetesVersion, "resources": resources,
		"config": object{"variables": config}, "provider": object{"inputProperties": config},
	})
	return &pulumirpc.GetSchemaResponse{Schema: string(spec)}, err
}

func (p *kubernetesProvider) Configure(_ context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	source := cmp.Or(stringAt(req.GetArgs(), "kubeconfig"), p.defaultKubeconfig)
	contents, err := os.ReadFile(source)
	if err != nil {
		contents = []byte(source)
	}
	kubeconfig, err := clientcmd.Load(contents)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, &clientcmd.ConfigOverrides{CurrentContext: stringAt(req.GetArgs(), "context")}).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	apis, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	p.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(apis))
	p.client, err = dynamic.NewForConfig(config)
	return &pulumirpc.ConfigureResponse{SupportsPreview: true}, err
}

func (p *kubernetesProvider) Check(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	inputs := req.GetNews().AsMap()
	if name, _, err := unstructured.NestedFieldNoCopy(inputs, "metadata", "name"); err == nil && name == nil {
		if err := unstructured.SetNestedField(inputs, cmp.Or(asObject(req.GetOlds()).GetName(), randomName(req)), "metadata", "name"); err != nil {
			return nil, err
		}
	}
	checked, err := structpb.NewStruct(inputs)
	return &pulumirpc.CheckResponse{Inputs: checked}, err
}

func (p *kubernetesProvider) Diff(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if proto.Equal(req.GetOldInputs(), req.GetNews()) {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}, nil
	}
	response := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME}
	if objectID(req.GetOldInputs()) != objectID(req.GetNews()) {
		response.Replaces = []string{"metadata"}
	}
	return response, nil
}

func (p *kubernetesProvider) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	if req.GetPreview() {
		return &pulumirpc.CreateResponse{Properties: req.GetProperties()}, nil
	}
	return &pulumirpc.CreateResponse{Id: objectID(req.GetProperties()), Properties: req.GetProperties()},
		p.apply(ctx, req.GetType(), req.GetProperties(), req.GetTimeout())
}

func (p *kubernetesProvider) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	response := &pulumirpc.UpdateResponse{Properties: req.GetNews()}
	if req.GetPreview() {
		return response, nil
	}
	return response, p.apply(ctx, req.GetType(), req.GetNews(), req.GetTimeout())
}

// Read notices that an object is gone, but no other drift.
func (p *kubernetesProvider) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	client, stored, err := p.locate(req.GetType(), req.GetProperties())
	if err != nil {
		return nil, err
	}
	if _, err = client.Get(ctx, stored.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return &pulumirpc.ReadResponse{}, nil
	}
	return &pulumirpc.ReadResponse{Id: req.GetId(), Properties: req.GetProperties(), Inputs: req.GetInputs()}, err
}

func (p *kubernetesProvider) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	client, stored, err := p.locate(req.GetType(), req.GetProperties())
	if err != nil {
		return nil, err
	}
	background := metav1.DeletePropagationBackground
	if err := client.Delete(ctx, stored.GetName(), metav1.DeleteOptions{PropagationPolicy: &background}); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return &emptypb.Empty{}, nil
}

func (p *kubernetesProvider) apply(ctx context.Context, token string, inputs *structpb.Struct, timeoutSeconds float64) error {
	client, wanted, err := p.locate(token, inputs)
	if err != nil {
		return err
	}
	if _, err := client.Apply(ctx, wanted.GetName(), wanted, metav1.ApplyOptions{FieldManager: "pulumi", Force: true}); err != nil {
		return err
	}
	if wanted.GetKind() != "Deployment" || wanted.GetAnnotations()["pulumi.com/skipAwait"] == "true" {
		return nil
	}
	timeout := cmp.Or(time.Duration(timeoutSeconds*float64(time.Second)), time.Minute)
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		return err == nil && isRolledOut(live), err
	}); err != nil {
		return fmt.Errorf("waiting for the rollout of %s: %w", objectID(inputs), err)
	}
	return nil
}

func isRolledOut(deployment *unstructured.Unstructured) bool {
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(deployment.Object, path...) // The API omits zeros.
		return n
	}
	wanted := number("spec", "replicas")
	return number("status", "observedGeneration") >= deployment.GetGeneration() && number("status", "replicas") == wanted &&
		number("status", "updatedReplicas") == wanted && number("status", "availableReplicas") == wanted
}

// locate returns the object that a token such as kubernetes:apps/v1:Deployment and its inputs describe, and its client.
func (p *kubernetesProvider) locate(token string, inputs *structpb.Struct) (dynamic.ResourceInterface, *unstructured.Unstructured, error) {
	apiVersion, kind, _ := strings.Cut(strings.TrimPrefix(token, "kubernetes:"), ":")
	gvk := schema.FromAPIVersionAndKind(strings.TrimPrefix(apiVersion, "core/"), kind)
	mapping, err := p.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, nil, err
	}
	described := asObject(inputs)
	described.SetGroupVersionKind(gvk)
	client := p.client.Resource(mapping.Resource)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return client, described, nil
	}
	return client.Namespace(cmp.Or(described.GetNamespace(), metav1.NamespaceDefault)), described, nil
}

func asObject(inputs *structpb.Struct) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: inputs.AsMap()}
}

func objectID(inputs *structpb.Struct) string {
	described := asObject(inputs)
	return cmp.Or(described.GetNamespace(), metav1.NamespaceDefault) + "/" + described.GetName()
}
