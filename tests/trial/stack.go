package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
)

type properties = map[string]any

// poolKey is the label and the taint of the trial's nodes.
const poolKey = "eksroll-trial"

// stack is the trial's Pulumi program, with its state in a folder of its own.
type stack struct {
	dir string
	env []string
	// selfManaged has no type until the program declares it.
	managed, selfManaged resource
	outputs              properties
	// output is that of the last command.
	output string
}

type resource struct {
	Type   string     `json:"type"`
	Inputs properties `json:"properties"`
}

func sizes(desired int) properties {
	return properties{"minSize": desired, "desiredSize": desired, "maxSize": 2 * nodes}
}

func (w *world) initStack(ctx context.Context) (err error) {
	if w.dir, err = os.MkdirTemp("", w.name); err != nil {
		return err
	}
	w.env = append(slices.Clone(w.Env), "PULUMI_BACKEND_URL=file://"+w.dir, "PULUMI_CONFIG_PASSPHRASE="+rand.Text(),
		"AWS_REGION="+w.AWS.Region, "EKSROLL_RETRY=1", "EKSROLL_SKIP_DRAIN=", "EKSROLL_STRICT_PREVIEW=")
	w.outputs = properties{}
	w.managed = resource{"aws:eks:NodeGroup", properties{
		"clusterName": w.Cluster, "nodeGroupNamePrefix": w.name + "-", "nodeRoleArn": aws.ToString(w.model.NodeRole), "subnetIds": w.model.Subnets,
		"amiType": "AL2023_x86_64_STANDARD", "instanceTypes": []string{instanceType}, "scalingConfig": sizes(nodes),
		// Load balancer controllers register a tainted node all the same.
		"labels": properties{poolKey: w.name, corev1.LabelNodeExcludeBalancers: "true"}, "tags": properties{poolKey: w.name},
		"taints":           []properties{{"key": poolKey, "value": w.name, "effect": "NO_SCHEDULE"}},
		"nodeRepairConfig": properties{"enabled": true},
	}}
	if err := w.writeProgram(); err != nil {
		return err
	}
	return w.pulumi(ctx, "stack", "init", "trial", "--secrets-provider", cmp.Or(w.SecretsProvider, "passphrase"))
}

func (w *world) writeProgram() error {
	resources := properties{"workers": w.managed}
	if w.selfManaged.Type != "" {
		resources["self-managed"] = w.selfManaged
	}
	text, err := json.Marshal(properties{"name": "eksroll-trial", "runtime": "yaml", "resources": resources, "outputs": w.outputs})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.dir, "Pulumi.yaml"), text, 0o600)
}

// edit is an update that changes some of a group's inputs.
func (w *world) edit(group *resource, edits properties) command {
	return func(ctx context.Context) error {
		maps.Copy(group.Inputs, edits)
		return w.up(ctx)
	}
}

// adopt is an update that makes a plain group a component.
func (w *world) adopt(group *resource, component string) command {
	return func(ctx context.Context) error {
		group.Type = "eksroll:index:" + component
		return w.edit(group, properties{"clusterName": w.Cluster})(ctx)
	}
}

// failsWith is an update that is meant to fail with a text. It leaves tags that Pulumi has yet to see.
func (w *world) failsWith(text string, update command) command {
	return func(ctx context.Context) error {
		if err := update(ctx); err == nil || !strings.Contains(w.output, text) {
			return errors.Join(errors.New("the update did not say: "+text), err)
		}
		return nil
	}
}

func (w *world) up(ctx context.Context) error {
	if err := w.writeProgram(); err != nil {
		return err
	}
	return w.pulumi(ctx, "up", "--yes", "--skip-preview")
}

func (w *world) pulumi(ctx context.Context, args ...string) error {
	var output strings.Builder
	cmd := w.cli(ctx, args...)
	cmd.Stdout = io.MultiWriter(w.Out, &output)
	cmd.Stderr = cmd.Stdout
	err := cmd.Run()
	w.output = output.String()
	return err
}

// cli runs in a process group of its own. So a Ctrl-C reaches it once, which stops it cleanly, and never reaches the clean-up.
func (w *world) cli(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, w.Pulumi, append([]string{"--non-interactive"}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.dir, w.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}
