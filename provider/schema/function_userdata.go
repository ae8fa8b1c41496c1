package schema

import (
	"context"
	"encoding/base64"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/eksroll/pulumi-eksroll/provider/internal/userdata"
)

// GetNodeUserData is the function eksroll:index:getNodeUserData.
type GetNodeUserData struct{}

// Annotate describes the function.
func (f *GetNodeUserData) Annotate(a infer.Annotator) {
	a.Describe(f, "Writes the user data of a node group's launch template, in the form that the node's OS expects. "+
		"The same inputs always give the same bytes, and an input that the OS cannot honour is an error. "+
		"It makes no call to AWS.")
}

// GetNodeUserDataArgs are the inputs of [GetNodeUserData].
type GetNodeUserDataArgs struct {
	AMIType                     string   `pulumi:"amiType"`
	CustomAMI                   bool     `pulumi:"customAmi,optional"`
	ClusterName                 string   `pulumi:"clusterName,optional"`
	ClusterEndpoint             string   `pulumi:"clusterEndpoint,optional"`
	ClusterCertificateAuthority string   `pulumi:"clusterCertificateAuthority,optional"`
	ClusterServiceCIDR          string   `pulumi:"clusterServiceCidr,optional"`
	BeforeJoin                  string   `pulumi:"beforeJoin,optional"`
	AfterJoin                   string   `pulumi:"afterJoin,optional"`
	KubeletArgs                 []string `pulumi:"kubeletArgs,optional"`
	BootstrapArgs               []string `pulumi:"bootstrapArgs,optional"`
	NodeConfig                  string   `pulumi:"nodeConfig,optional"`
	BottlerocketSettings        string   `pulumi:"bottlerocketSettings,optional"`
}

// Annotate describes the inputs.
func (args *GetNodeUserDataArgs) Annotate(a infer.Annotator) {
	const onlyForCustomAMI = " Required with `customAmi`, and refused without it."

	a.Describe(&args.AMIType, "The node group's `amiType`, such as `AL2023_x86_64_STANDARD`. "+
		"For a custom AMI, the type that it was built from, not `CUSTOM`.")
	a.Describe(&args.CustomAMI, "Whether the launch template sets `imageId`. EKS then adds nothing to the user data, "+
		"so it has to join the cluster by itself. Default: false.")
	a.Describe(&args.ClusterName, "The name of the cluster to join."+onlyForCustomAMI)
	a.Describe(&args.ClusterEndpoint, "The URL of the cluster's API server."+onlyForCustomAMI)
	a.Describe(&args.ClusterCertificateAuthority, "The cluster's `certificateAuthority.data`, in base64."+onlyForCustomAMI)
	a.Describe(&args.ClusterServiceCIDR, "The IPv4 or IPv6 range of the cluster's Services, from its "+
		"`kubernetesNetworkConfig`."+onlyForCustomAMI)
	a.Describe(&args.BeforeJoin, "A script to run before the kubelet starts: Bash unless it begins with `#!`, and "+
		"PowerShell on Windows. Bottlerocket runs no scripts. Default: none.")
	a.Describe(&args.AfterJoin, "A script to run once the kubelet has been started. For AL2023, and for AL2 and "+
		"Windows with `customAmi`. Default: none.")
	a.Describe(&args.KubeletArgs, "Flags for the kubelet, one an item, such as `--max-pods=58`. For AL2023, and for "+
		"AL2 and Windows with `customAmi`. Default: none.")
	a.Describe(&args.BootstrapArgs, "More arguments for `bootstrap.sh` or `Start-EKSBootstrap.ps1`, one word an item. "+
		"For AL2 and Windows with `customAmi`. Default: none.")
	a.Describe(&args.NodeConfig, "A `NodeConfig` document in YAML, which the node merges over the generated one. "+
		"For AL2023. Default: none.")
	a.Describe(&args.BottlerocketSettings, "Settings in TOML, under the `settings` table. For Bottlerocket. "+
		"Default: none.")
}

// GetNodeUserDataResult is the result of [GetNodeUserData].
type GetNodeUserDataResult struct {
	UserData string `pulumi:"userData"`
}

// Annotate describes the result.
func (r *GetNodeUserDataResult) Annotate(a infer.Annotator) {
	a.Describe(&r.UserData, "The value for the launch template's `userData`, in base64. It is empty when the inputs "+
		"ask for nothing, and secret when any of them is.")
}

// WireDependencies makes the result as secret as the inputs. Without this method, infer returns
// a function's result in the clear.
func (*GetNodeUserData) WireDependencies(f infer.FieldSelector, args *GetNodeUserDataArgs, r *GetNodeUserDataResult) {
	f.OutputField(&r.UserData).DependsOn(f.InputField(args))
}

// Invoke renders the user data.
func (*GetNodeUserData) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetNodeUserDataArgs],
) (infer.FunctionResponse[GetNodeUserDataResult], error) {
	args := req.Input
	spec := userdata.Spec{
		AMIType:   args.AMIType,
		CustomAMI: args.CustomAMI,
		Cluster: userdata.Cluster{
			Name:                 args.ClusterName,
			Endpoint:             args.ClusterEndpoint,
			CertificateAuthority: args.ClusterCertificateAuthority,
			ServiceCIDR:          args.ClusterServiceCIDR,
		},
		BeforeJoin:           args.BeforeJoin,
		AfterJoin:            args.AfterJoin,
		KubeletArgs:          args.KubeletArgs,
		BootstrapArgs:        args.BootstrapArgs,
		NodeConfig:           args.NodeConfig,
		BottlerocketSettings: args.BottlerocketSettings,
	}
	data, err := userdata.Render(spec)
	if err != nil {
		return infer.FunctionResponse[GetNodeUserDataResult]{}, err
	}
	for _, warning := range spec.Warnings() {
		p.GetLogger(ctx).Warning("getNodeUserData: " + warning)
	}
	result := GetNodeUserDataResult{UserData: base64.StdEncoding.EncodeToString(data)}
	return infer.FunctionResponse[GetNodeUserDataResult]{Output: result}, nil
}
