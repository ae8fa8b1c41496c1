package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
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
	// rolling is false while the group is a plain one.
	rolling bool
	inputs  properties
	// output is that of the last command.
	output string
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
	w.inputs = properties{
		"clusterName": w.Cluster, "nodeGroupNamePrefix": w.name + "-", "nodeRoleArn": aws.ToString(w.model.NodeRole), "subnetIds": w.model.Subnets,
		"amiType": "AL2023_x86_64_STANDARD", "instanceTypes": []string{instanceType}, "scalingConfig": sizes(nodes),
		// Load balancer controllers register a tainted node all the same.
		"labels": properties{poolKey: w.name, corev1.LabelNodeExcludeBalancers: "true"}, "tags": properties{poolKey: w.name},
		"taints": []properties{{"key": poolKey, "value": w.name, "effect": "NO_SCHEDULE"}},
	}
	if err := w.writeProgram(); err != nil {
		return err
	}
	return w.pulumi(ctx, "stack", "init", "trial", "--secrets-provider", cmp.Or(w.SecretsProvider, "passphrase"))
}

func (w *world) writeProgram() error {
	workers := properties{"type": "aws:eks:NodeGroup", "properties": w.inputs}
	if w.rolling {
		workers["type"] = "eksroll:index:RollingNodeGroup"
	}
	text, err := json.Marshal(properties{"name": "eksroll-trial", "runtime": "yaml", "resources": properties{"workers": workers}})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.dir, "Pulumi.yaml"), text, 0o600)
}

func (w *world) up(ctx context.Context, edits properties) error {
	maps.Copy(w.inputs, edits)
	if err := w.writeProgram(); err != nil {
		return err
	}
	return w.pulumi(ctx, "up", "--yes", "--skip-preview")
}

// pulumi runs in a process group of its own. So a Ctrl-C reaches it once, which stops it cleanly, and never reaches the clean-up.
func (w *world) pulumi(ctx context.Context, args ...string) error {
	var output strings.Builder
	cmd := exec.CommandContext(ctx, w.Pulumi, append([]string{"--non-interactive"}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.dir, w.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout = io.MultiWriter(w.Out, &output)
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	err := cmd.Run()
	w.output = output.String()
	return err
}
