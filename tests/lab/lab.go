package lab

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
	"github.com/eksroll/pulumi-eksroll/tests/lab/plugins"
)

// Where things are unless a test says otherwise.
const (
	ClusterName = "lab"
	Region      = "us-west-2"
)

// patience bounds every wait. It is long because labs share few cores, and only a failing test waits it out.
const patience = 3 * time.Minute

// Options change a lab. The zero value is a fast lab on pulumi-aws v6.
type Options struct {
	// AWSv7 runs the Terraform provider that pulumi-aws v7 wraps.
	AWSv7 bool
	// Region is the cluster's. AWS_REGION stays the default, so a program has to name any other.
	Region string
	// PodStart and PodStop default to 300ms and 100ms.
	PodStart, PodStop time.Duration
	// DeleteGrace stands for the five minutes that EKS lets a node drain. It defaults to 2s.
	DeleteGrace time.Duration
	// TerminationHook is how long a lifecycle hook holds an instance: EKS's own, or one of a
	// self-managed group's. It defaults to 1s. Deleting a managed group does not wait for it.
	TerminationHook time.Duration
	// Controllers are run besides those that bear on every drain.
	Controllers []string
	// PluginDir holds the product's plugin. It defaults to $EKSROLL_PLUGIN_DIR, then to the repository's bin.
	PluginDir string
	// NoPluginOnPath leaves the engine to find the product by itself.
	NoPluginOnPath bool
	// OldestCLI runs the oldest Pulumi CLI that the product supports.
	OldestCLI bool
	// PulumiCloud keeps each stack's state in a stand-in for Pulumi Cloud, instead of in files.
	PulumiCloud bool
}

// A Lab is one AWS account with a cluster in it, whose methods it has.
type Lab struct {
	*Cluster
	AWS *awssim.AWS
	// Provider is the AWS provider, for its schema and the operations that it was given.
	Provider *plugins.AWS
	// Dir is the lab's scratch folder, Repo the repository's root, and Pulumi and Kubectl are binaries.
	Dir, Repo, Pulumi, Kubectl string

	// SecretsProvider is far quicker than a passphrase.
	SecretsProvider string

	options Options
	tools   tools
	rig     *rig
	env     []string
}

// New starts a lab that ends with the test.
func New(t T) *Lab {
	t.Helper()
	return NewWith(t, Options{})
}

// NewWith is New with options.
func NewWith(t T, options Options) *Lab {
	t.Helper()
	tools, err := findTools(options)
	must(t, err)
	l := &Lab{
		Dir: scratchDir(t), Repo: tools.repo, Pulumi: tools.pulumi, Kubectl: filepath.Join(tools.kubernetes, "kubectl"),
		options: options, tools: tools,
	}
	t.Cleanup(func() { reportRaces(t, l.Dir) })
	l.rig = borrowRig(t, options)
	ctx, cancel := context.WithCancel(context.Background())
	l.AWS = awssim.Start(ctx, l.rig.endpoint, l.rig.awsConfig(), func(err error) { t.Errorf("%v", err) })
	t.Cleanup(l.AWS.Stop)
	t.Cleanup(cancel)
	l.Provider, err = l.rig.start(tools, options)
	must(t, err)
	l.env = append(l.rig.isolatedEnv(l.Dir), "PATH="+l.path())
	l.Cluster = l.runCluster(ctx, cancel, t, ClusterName, l.rig.controlPlane)

	host, err := plugins.Host(ctx, plugins.Factories{
		"aws":        l.Provider.NewProvider,
		"kubernetes": func() pulumirpc.ResourceProviderServer { return plugins.NewKubernetesProvider(l.Kubeconfig) },
	})
	must(t, err)
	vault := startVault()
	t.Cleanup(vault.Close)
	l.SecretsProvider = "hashivault://lab"
	l.env = append(l.env, "EKSROLL_LAB_PLUGINS="+host, "VAULT_SERVER_URL="+vault.URL, "VAULT_SERVER_TOKEN=lab")
	return l
}

// AddCluster starts another control plane, as another EKS cluster of the same account and region.
func (l *Lab) AddCluster(name string) *Cluster {
	l.t.Helper()
	controlPlane, err := kube.StartControlPlane(l.ctx, l.rig.controlPlaneConfig(l.tools, l.options, l.Dir, name))
	must(l.t, err)
	l.t.Cleanup(controlPlane.Stop)
	return l.runCluster(l.ctx, l.cancel, l.t, name, controlPlane)
}

// Env is the whole environment of a process that is to use the lab, such as an Automation API program.
func (l *Lab) Env() []string { return slices.Clone(l.env) }

// PluginDir is the folder that holds the product's plugin.
func (l *Lab) PluginDir() string {
	return cmp.Or(l.options.PluginDir, os.Getenv("EKSROLL_PLUGIN_DIR"), filepath.Join(l.Repo, "bin"))
}

func (l *Lab) path() string {
	path := []string{l.tools.shims, filepath.Dir(l.Pulumi), l.tools.kubernetes, os.Getenv("PATH")}
	if !l.options.NoPluginOnPath {
		path = slices.Insert(path, 1, l.PluginDir())
	}
	return strings.Join(path, string(os.PathListSeparator))
}

// isolatedEnv is the user's environment without anything that could lead to a real account or cluster. dir takes what is written.
func (r *rig) isolatedEnv(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"AWS_", "KUBE", "PULUMI_", "VAULT_", "TF_", "EKSROLL_", "OTEL_", "PATH=", "GORACE="},
			func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	return append(env,
		"GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(dir, raceLog),
		"KUBECONFIG="+os.DevNull,
		// A request for any host but loopback goes to the proxy, which is the simulator, and fails there.
		"HTTPS_PROXY="+r.endpoint.URL(), "NO_PROXY=127.0.0.1,localhost",
		"AWS_ENDPOINT_URL="+r.endpoint.URL(),
		"AWS_REGION="+Region,
		"AWS_ACCESS_KEY_ID="+awssim.Admin.AccessKey,
		"AWS_SECRET_ACCESS_KEY="+awssim.Admin.SecretKey,
		"AWS_CONFIG_FILE="+r.awsConfig(),
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
		"PULUMI_HOME="+filepath.Join(dir, "pulumi"),
		"PULUMI_BACKEND_URL=file://"+dir,
		"PULUMI_CONFIG_PASSPHRASE=lab",
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true",
		"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true",
	)
}

// raceLog starts the name of each file that a plugin built with -race reports to.
const raceLog = "race"

// reportRaces is needed because the engine ignores how a plugin exits.
func reportRaces(t T, dir string) {
	logs, err := filepath.Glob(filepath.Join(dir, raceLog+".*"))
	must(t, err)
	for _, log := range logs {
		report, err := os.ReadFile(log)
		must(t, err)
		t.Errorf("the race detector reported:\n%s", report)
	}
}

// keepVariable keeps each lab's logs and state when it ends.
const keepVariable = "EKSROLL_LAB_KEEP"

func scratchDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "eksroll-lab-")
	must(t, err)
	t.Cleanup(func() {
		if os.Getenv(keepVariable) != "" {
			t.Logf("the lab's files are in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Logf("removing the lab's files: %v", err)
		}
	})
	return dir
}
