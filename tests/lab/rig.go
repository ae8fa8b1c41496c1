package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
	"github.com/eksroll/pulumi-eksroll/tests/lab/plugins"
)

// A rig is the processes of a lab that are slow to start: the control plane and the AWS provider.
// They cost more than most stories do, so under Share one lab after another gets the same rig, wiped.
type rig struct {
	dir      string
	ctx      context.Context
	cancel   context.CancelFunc
	endpoint *awssim.Endpoint
	// providers holds one for each version of pulumi-aws that has been asked for.
	providers    map[string]*plugins.AWS
	controlPlane *kube.ControlPlane
}

var spareRigs struct {
	sync.Mutex
	sharing bool
	idle    []*rig
}

// Share runs a package's tests with labs that hand their rigs on. Call it from TestMain.
func Share(run func() int) (exitCode int) {
	spareRigs.sharing = os.Getenv(keepVariable) == ""
	exitCode = run()
	spareRigs.Lock()
	defer spareRigs.Unlock()
	for _, r := range spareRigs.idle {
		r.stop()
		_ = os.RemoveAll(r.dir) // it is a temporary folder
	}
	return exitCode
}

// borrowRig returns one for the length of a test.
func borrowRig(t T, options Options) *rig {
	t.Helper()
	if !spareRigs.sharing || len(options.Controllers) > 0 {
		r := newRig(scratchDir(t))
		t.Cleanup(r.stop)
		return r
	}
	r := takeSpareRig()
	if r == nil {
		dir, err := os.MkdirTemp("", "eksroll-rig-")
		must(t, err)
		r = newRig(dir)
	}
	t.Cleanup(func() {
		if err := r.wipe(); err != nil {
			t.Logf("lab: the rig cannot be used again: %v", err)
			r.stop()
			_ = os.RemoveAll(r.dir) // it is a temporary folder
			return
		}
		spareRigs.Lock()
		defer spareRigs.Unlock()
		spareRigs.idle = append(spareRigs.idle, r)
	})
	return r
}

func takeSpareRig() (r *rig) {
	spareRigs.Lock()
	defer spareRigs.Unlock()
	if len(spareRigs.idle) > 0 {
		r, spareRigs.idle = spareRigs.idle[0], spareRigs.idle[1:]
	}
	return r
}

func newRig(dir string) *rig {
	ctx, cancel := context.WithCancel(context.Background())
	return &rig{dir: dir, ctx: ctx, cancel: cancel, endpoint: awssim.NewEndpoint(), providers: map[string]*plugins.AWS{}}
}

func (r *rig) awsConfig() string { return filepath.Join(r.dir, "aws-config") }

// start runs whatever is not running yet, and returns the AWS provider.
func (r *rig) start(tools tools, options Options) (provider *plugins.AWS, err error) {
	if r.providers[tools.awsVersion] == nil {
		provider, err = plugins.StartAWS(r.ctx, plugins.AWSConfig{
			Version: tools.awsVersion, Bridge: tools.bridge, Terraform: tools.terraform, SchemaCache: tools.schemaCache, Dir: r.dir, Env: r.isolatedEnv(r.dir),
		})
		if err != nil {
			return nil, err
		}
		r.providers[tools.awsVersion] = provider
	}
	if r.controlPlane == nil {
		r.controlPlane, err = kube.StartControlPlane(r.ctx, r.controlPlaneConfig(tools, options, r.dir, ClusterName))
	}
	return r.providers[tools.awsVersion], err
}

func (r *rig) controlPlaneConfig(tools tools, options Options, dir, cluster string) kube.Config {
	return kube.Config{
		Bin: tools.kubernetes, Dir: filepath.Join(dir, "cluster-"+cluster), TokenWebhook: r.endpoint.TokenWebhook(cluster),
		Controllers: options.Controllers, Small: spareRigs.sharing,
	}
}

func (r *rig) wipe() error {
	if r.controlPlane == nil {
		return errors.New("it has not started")
	}
	for _, provider := range r.providers {
		provider.Reset()
	}
	return errors.Join(r.controlPlane.Wipe(r.ctx), os.RemoveAll(r.awsConfig()))
}

func (r *rig) stop() {
	r.cancel()
	if r.controlPlane != nil {
		r.controlPlane.Stop()
	}
	for _, provider := range r.providers {
		provider.Stop()
	}
	r.endpoint.Close()
}
