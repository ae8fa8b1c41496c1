package userdata

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	mimemultipart "mime/multipart"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// parseMIME returns the bodies of a document's parts by media type.
func parseMIME(t require.TestingT, document string) map[string][]string {
	message, err := mail.ReadMessage(strings.NewReader(document))
	require.NoError(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	require.NoError(t, err)

	bodies := map[string][]string{}
	for parts := mimemultipart.NewReader(message.Body, params["boundary"]); ; {
		p, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return bodies
		}
		require.NoError(t, err)
		var reader io.Reader = p
		if p.Header.Get("Content-Transfer-Encoding") == "base64" {
			reader = base64.NewDecoder(base64.StdEncoding, p)
		}
		body, err := io.ReadAll(reader)
		require.NoError(t, err)
		mediaType, _, err := mime.ParseMediaType(p.Header.Get("Content-Type"))
		require.NoError(t, err)
		bodies[mediaType] = append(bodies[mediaType], string(body))
	}
}

// node is a folder that stands in for an instance's file system.
type node struct {
	t    require.TestingT
	root string
}

// newNode has a bootstrap.sh and a systemctl that record their arguments.
func newNode(t require.TestingT, parent string) node {
	root, err := os.MkdirTemp(parent, "node")
	require.NoError(t, err)
	n := node{t, root}
	n.write("etc/eks/bootstrap.sh", "#!/bin/bash\nprintf '%s\\0' \"$@\" > bootstrap-args\necho join >> log\n")
	n.write("bin/systemctl", "#!/bin/bash\necho systemctl \"$@\" >> log\n")
	require.NoError(t, os.MkdirAll(filepath.Join(root, "etc/systemd/system"), 0o755))
	return n
}

func (n node) write(name, contents string) {
	path := filepath.Join(n.root, name)
	require.NoError(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(n.t, os.WriteFile(path, []byte(contents), 0o755))
}

func (n node) read(name string) string {
	contents, err := os.ReadFile(filepath.Join(n.root, name))
	require.NoError(n.t, err)
	return string(contents)
}

// boot runs each script as cloud-init does: in order, whether or not the one before failed.
func (n node) boot(spec Spec) error {
	var errs []error
	for _, script := range parseMIME(n.t, render(n.t, spec))["text/x-shellscript"] {
		n.write("part", strings.ReplaceAll(script, "/etc/", "./etc/"))
		cmd := exec.Command(filepath.Join(n.root, "part"))
		cmd.Dir = n.root
		cmd.Env = []string{"PATH=" + filepath.Join(n.root, "bin") + ":/usr/bin:/bin"}
		errs = append(errs, cmd.Run())
	}
	return errors.Join(errs...)
}

func TestAL2RunsScriptsAroundTheJoin(t *testing.T) {
	spec := custom(Spec{AMIType: al2, BeforeJoin: "echo before >> log; exit 0", AfterJoin: "echo after >> log"})

	joins := newNode(t, t.TempDir())
	require.NoError(t, joins.boot(spec))
	assert.Equal(t, "before\njoin\nafter\n", joins.read("log"))

	fails := newNode(t, t.TempDir())
	fails.write("etc/eks/bootstrap.sh", "#!/bin/bash\nexit 1\n")
	require.Error(t, fails.boot(spec))
	assert.Equal(t, "before\n", fails.read("log"))
}

func TestAL2PassesArgumentsAsWritten(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		flags := kubeletFlags().Draw(t, "kubeletArgs")
		args := rapid.SliceOfN(awkwardText(), 0, 3).Draw(t, "bootstrapArgs")

		n := newNode(t, dir)
		require.NoError(t, n.boot(custom(Spec{AMIType: al2, KubeletArgs: flags, BootstrapArgs: args})))

		want := append([]string{
			"shop", "--apiserver-endpoint", "https://api.example.com", "--b64-cluster-ca", "Q0E=",
			"--dns-cluster-ip", "172.16.8.10", "--kubelet-extra-args", strings.Join(flags, " "),
		}, args...)
		assert.Equal(t, strings.Join(want, "\x00")+"\x00", n.read("bootstrap-args"))
	})
}

func TestAL2023LeavesAfterJoinToSystemd(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		script := awkwardText().Draw(t, "afterJoin")

		n := newNode(t, dir)
		require.NoError(t, n.boot(Spec{AMIType: al2023, AfterJoin: script}))

		assert.Equal(t, "#!/bin/bash\n"+script, n.read("etc/eks/after-join"))
		assert.Contains(t, n.read("etc/systemd/system/after-join.service"), "After=nodeadm-run.service\n")
		assert.Equal(t, "systemctl daemon-reload\nsystemctl start --no-block after-join.service\n", n.read("log"))
	})
}

func TestAL2023ParsesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := custom(Spec{
			AMIType:     al2023,
			BeforeJoin:  "#!/bin/sh\n" + awkwardText().Draw(t, "beforeJoin"),
			AfterJoin:   awkwardText().Draw(t, "afterJoin"),
			KubeletArgs: kubeletFlags().Draw(t, "kubeletArgs"),
			NodeConfig:  nodeConfig,
		})
		document := render(t, spec)
		assert.NotContains(t, document, "\n--//", "EKS merges user data under that boundary")

		parts := parseMIME(t, document)
		scripts, configs := parts["text/x-shellscript"], parts["application/node.eks.aws"]
		require.Len(t, scripts, 2)
		assert.Equal(t, spec.BeforeJoin, scripts[0])
		installer, err := syntax.NewParser().Parse(strings.NewReader(scripts[1]), "")
		require.NoError(t, err)
		assert.Len(t, installer.Stmts, 6, "afterJoin must add no command")

		require.Len(t, configs, 2)
		assert.Equal(t, nodeConfig, configs[1])
		var config struct {
			Spec struct {
				Cluster map[string]string
				Kubelet struct{ Flags []string }
			}
		}
		require.NoError(t, yaml.Unmarshal([]byte(configs[0]), &config))
		assert.Equal(t, spec.KubeletArgs, config.Spec.Kubelet.Flags)
		assert.Equal(t, map[string]string{
			"name": "shop", "apiServerEndpoint": "https://api.example.com", "certificateAuthority": "Q0E=", "cidr": "172.16.8.0/22",
		}, config.Spec.Cluster)
	})
}
