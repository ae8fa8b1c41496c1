package operators

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

var binaries = flag.String("operators", "", "the folder of the operators' binaries")

// An operator is pinned in tests/tools/<name>, and built into a binary of that name.
type operator struct {
	name, module string
	// crds is a pattern inside the module's folder.
	crds      string
	args, env []string
	// self is a path, from its working directory, at which the operator must find its own binary.
	self string
	// kubeconfigFlag is for an operator that does not read KUBECONFIG.
	kubeconfigFlag string
	// controllers are those of Kubernetes that it needs, besides the lab's usual ones.
	controllers []string
}

// A story is a lab with an operator, and a RollingNodeGroup of three AL2 nodes.
type story struct {
	*lab.Lab
	t     *testing.T
	stack *lab.Stack
	// first is the name of the group that the story began with.
	first string
}

// begin starts a story. The group gets the given properties, as path, value, ...
func begin(t *testing.T, o operator, properties ...any) *story {
	t.Helper()
	if *binaries == "" {
		t.Skip("run `make operators`")
	}
	t.Parallel()
	l := lab.NewWith(t, lab.Options{Controllers: o.controllers})
	s := &story{Lab: l, t: t, stack: l.Stack()}
	s.install(o)
	s.start(o)
	s.stack.Set("workers", l.RollingNodeGroup())
	s.edit("drain.stallTimeout", "1m")
	s.edit(properties...).Up().Succeeds()
	s.first = s.Group().Name
	return s
}

// install creates the CRDs that the operator's module ships.
func (s *story) install(o operator) {
	s.t.Helper()
	download := exec.Command("go", "mod", "download", "-json", o.module)
	download.Dir = filepath.Join(s.Repo, "tests", "tools", o.name)
	out, err := download.Output()
	require.NoError(s.t, err, "%s", out)
	var module struct{ Dir string }
	require.NoError(s.t, json.Unmarshal(out, &module))
	files, err := filepath.Glob(filepath.Join(module.Dir, o.crds))
	require.NoError(s.t, err)
	s.kubectl("create", "--validate=false", "--filename", strings.Join(files, ","))
	s.Eventually("the CRDs to be served", func() bool {
		out := s.kubectl("get", "crd", "--output", `go-template={{range .items}}{{range .status.conditions}}{{.type}}={{.status}} {{end}}{{end}}`)
		return strings.Count(out, "Established=True") == len(files)
	})
}

// start runs the operator as a cluster admin until the test ends.
func (s *story) start(o operator) {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.Dir, o.name+".log"))
	require.NoError(s.t, err)
	defer func() { _ = log.Close() }()
	cmd := exec.Command(filepath.Join(*binaries, o.name), o.args...)
	if o.kubeconfigFlag != "" {
		cmd.Args = append(cmd.Args, o.kubeconfigFlag, s.Kubeconfig)
	}
	if o.self != "" {
		link := filepath.Join(s.Dir, o.self)
		require.NoError(s.t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(s.t, os.Symlink(cmd.Path, link))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	// The lab's refusing proxy gets an operator's plain HTTP too.
	cmd.Env = slices.Concat(s.Env(), o.env, []string{"KUBECONFIG=" + s.Kubeconfig, "HTTP_PROXY=" + s.AWS.URL})
	require.NoError(s.t, cmd.Start())

	// The watchdog kills the operator when its input closes, which a test that panics or times out does too.
	watchdog := exec.Command("/bin/sh", "-c", `read _; kill -s KILL "$0"`, strconv.Itoa(cmd.Process.Pid))
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if watchdog.Process != nil {
			_ = watchdog.Process.Kill()
			_ = watchdog.Wait()
		}
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			text, _ := os.ReadFile(log.Name())
			s.t.Errorf("%s ended by itself, with %s:\n%s", o.name, cmd.ProcessState, text[max(0, len(text)-2000):])
		}
	})
	_, err = watchdog.StdinPipe()
	require.NoError(s.t, cmp.Or(err, watchdog.Start()))
}

func (s *story) kubectl(args ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(s.Kubectl, append([]string{"--kubeconfig", s.Kubeconfig, "--cache-dir", filepath.Join(s.Dir, "kubectl")}, args...)...)
	cmd.Env, cmd.Stderr = s.Env(), &stderr
	out, err := cmd.Output()
	require.NoError(s.t, err, "%s", &stderr)
	return string(out)
}

// A kind is a custom resource, in the default namespace.
type kind struct {
	name     string
	resource schema.GroupVersionResource
}

func (s *story) client(k kind) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(s.RESTConfig).Resource(k.resource).Namespace(metav1.NamespaceDefault)
}

func (s *story) create(k kind, name string, spec lab.Map) {
	s.t.Helper()
	_, err := s.client(k).Create(s.t.Context(), &unstructured.Unstructured{Object: lab.Map{
		"apiVersion": k.resource.GroupVersion().String(), "kind": k.name, "metadata": lab.Map{"name": name}, "spec": spec,
	}}, metav1.CreateOptions{})
	require.NoError(s.t, err)
}

// status is a text field of an object's status, or empty.
func (s *story) status(k kind, name, field string) string {
	s.t.Helper()
	object, err := s.client(k).Get(s.t.Context(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	value, _, _ := unstructured.NestedString(object.Object, "status", field)
	return value
}

func (s *story) awaitPhase(k kind, name, phase string) {
	s.t.Helper()
	s.Eventually(k.name+" "+name+" to say "+phase, func() bool { return s.status(k, name, "phase") == phase })
}

func (s *story) edit(properties ...any) *lab.Stack {
	for pair := range slices.Chunk(properties, 2) {
		s.stack.Edit("workers", pair[0].(string), pair[1])
	}
	return s.stack
}

// migrate starts the judge, and makes the edit from AL2 to AL2023, and any others.
func (s *story) migrate(properties ...any) *lab.Stack {
	s.t.Helper()
	s.Mark()
	s.edit("amiType", lab.AL2023)
	return s.edit(properties...)
}

// roll previews the migration, runs it, and checks what every roll promises.
func (s *story) roll() {
	s.t.Helper()
	s.migrate().Preview().Succeeds()
	s.stack.Up().Succeeds()
	s.expectRolled()
}

func (s *story) expectRolled() {
	s.t.Helper()
	assert.Equal(s.t, lab.AL2023, s.Group().AMIType)
	assert.Len(s.t, s.Deletions(), 1)
	s.ExpectGroupsEmptyWhenDeleted()
	s.ExpectNonePending()
	s.ExpectNoLeftovers()
	for name, record := range s.Report() {
		s.t.Logf("%s: %d Ready before, %d at the fewest, %d after; %d moves", name, record.Timeline[0].Ready, record.Fewest(), record.Ready(), record.Moves)
	}
}

// expectFirstStanding checks that nobody has asked for the first group's deletion.
func (s *story) expectFirstStanding() {
	s.t.Helper()
	require.Contains(s.t, s.GroupNames(), s.first)
	for _, deletion := range s.Deletions() {
		require.NotEqual(s.t, s.first, deletion.Group)
	}
}
