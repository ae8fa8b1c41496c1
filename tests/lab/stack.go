package lab

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/eksroll/pulumi-eksroll/tests/lab/pulumicloud"
)

// Every stack has the same names, in a backend of its own.
const (
	ProjectName = "lab"
	StackName   = "dev"
)

// A Stack is a YAML program and its state. The program is written out before each run.
type Stack struct {
	Resources          map[string]Resource
	Variables, Exports Map
	// Config is the stack's configuration, by keys such as "aws:region".
	Config Map
	// Project holds any other top-level keys of Pulumi.yaml, such as "packages".
	Project Map
	// Dir holds the program and the backend.
	Dir string
	// Cloud is the backend under Options.PulumiCloud, and nil otherwise.
	Cloud *pulumicloud.Service

	t        T
	pulumi   string
	env      []string
	settings Map // what `stack init` wrote
}

// Stack makes an empty stack.
func (l *Lab) Stack() *Stack {
	l.t.Helper()
	dir, err := os.MkdirTemp(l.Dir, "stack-")
	must(l.t, err)
	s := &Stack{
		Resources: map[string]Resource{}, Variables: Map{}, Exports: Map{}, Config: Map{}, Project: Map{},
		Dir: dir, t: l.t, pulumi: l.Pulumi,
		// Short runs gain little from collecting garbage.
		// The backend writes a file's metadata in place, so a kill -9 could leave a stack that cannot be read.
		env: append(l.Env(), "PULUMI_BACKEND_URL=file://"+dir+"?metadata=skip", "GOGC=400"),
	}
	name := StackName
	if l.options.PulumiCloud {
		s.Cloud = pulumicloud.Start(ProjectName, StackName)
		l.t.Cleanup(s.Cloud.Close)
		s.Setenv("PULUMI_BACKEND_URL", s.Cloud.URL).Setenv("PULUMI_ACCESS_TOKEN", "pul-stand-in")
		name = pulumicloud.Organization + "/" + StackName
	}
	s.Run("stack", "init", name, "--secrets-provider", l.SecretsProvider).Succeeds()
	settings, err := os.ReadFile(s.settingsFile())
	must(l.t, err)
	must(l.t, yaml.Unmarshal(settings, &s.settings))
	return s
}

// Set declares a resource.
func (s *Stack) Set(name string, resource Resource) *Stack {
	s.Resources[name] = resource
	return s
}

// Remove takes a resource out of the program.
func (s *Stack) Remove(name string) *Stack {
	delete(s.Resources, name)
	return s
}

// Edit changes one property of a resource, as Resource.With does.
func (s *Stack) Edit(name, path string, value any) *Stack {
	return s.Set(name, s.Resources[name].With(path, value))
}

// EditOption changes one option of a resource.
func (s *Stack) EditOption(name, path string, value any) *Stack {
	return s.Set(name, s.Resources[name].WithOption(path, value))
}

// Setenv sets a variable for the runs to come.
func (s *Stack) Setenv(name, value string) *Stack {
	s.env = append(s.env, name+"="+value)
	return s
}

// Env is the whole environment of the stack's runs.
func (s *Stack) Env() []string { return slices.Clone(s.env) }

// Up runs `pulumi up` with no preview before it.
func (s *Stack) Up(flags ...string) Result {
	s.t.Helper()
	return s.StartUp(flags...).Wait()
}

// StartUp is Up in the background.
func (s *Stack) StartUp(flags ...string) *Run {
	s.t.Helper()
	return s.Start(append([]string{"up", "--yes", "--skip-preview"}, flags...)...)
}

// Preview runs `pulumi preview`.
func (s *Stack) Preview(flags ...string) Result {
	s.t.Helper()
	return s.Run(append([]string{"preview"}, flags...)...)
}

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh(flags ...string) Result {
	s.t.Helper()
	return s.Run(append([]string{"refresh", "--yes", "--skip-preview"}, flags...)...)
}

// Destroy runs `pulumi destroy`.
func (s *Stack) Destroy(flags ...string) Result {
	s.t.Helper()
	return s.Run(append([]string{"destroy", "--yes", "--skip-preview"}, flags...)...)
}

// Run runs any pulumi command to its end.
func (s *Stack) Run(args ...string) Result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Outputs returns the stack's outputs, with secrets in the clear.
func (s *Stack) Outputs() Map {
	s.t.Helper()
	var outputs Map
	must(s.t, json.Unmarshal([]byte(s.Run("stack", "output", "--json", "--show-secrets").Succeeds().Output), &outputs))
	return outputs
}

// State is a stack's checkpoint. Secrets in it are encrypted.
type State struct {
	Resources         []ResourceState
	PendingOperations []Map `json:"pending_operations"`
	// JSON is the whole file.
	JSON string `json:"-"`
}

// ResourceState is one resource of a checkpoint.
type ResourceState struct {
	URN, Type, ID, Parent, Provider string
	Inputs, Outputs                 Map
	// Delete is set on a resource that was replaced and awaits deletion.
	Delete, Protect, RetainOnDelete bool
	Dependencies, InitErrors        []string
}

// OfType returns the resources whose type ends in suffix, such as ":NodeGroup" or ":Drain".
func (s State) OfType(suffix string) []ResourceState {
	return slices.DeleteFunc(slices.Clone(s.Resources), func(r ResourceState) bool { return !strings.HasSuffix(r.Type, suffix) })
}

// Export reads the state straight from the backend, which is cheaper than asking the CLI.
func (s *Stack) Export() State {
	s.t.Helper()
	if s.Cloud != nil {
		state := State{JSON: string(s.Cloud.Deployment())}
		must(s.t, json.Unmarshal([]byte(state.JSON), &state))
		return state
	}
	contents, err := os.ReadFile(filepath.Join(s.Dir, ".pulumi", "stacks", ProjectName, StackName+".json"))
	must(s.t, err)
	var file struct{ Checkpoint struct{ Latest State } }
	must(s.t, json.Unmarshal(contents, &file))
	file.Checkpoint.Latest.JSON = string(contents)
	return file.Checkpoint.Latest
}

// URN is the URN of a resource, given its type after those of its parents.
func URN(name string, types ...string) string {
	return "urn:pulumi:" + StackName + "::" + ProjectName + "::" + strings.Join(types, "$") + "::" + name
}

func (s *Stack) settingsFile() string { return filepath.Join(s.Dir, "Pulumi."+StackName+".yaml") }

func (s *Stack) writeProgram() {
	s.t.Helper()
	project := Map{"name": ProjectName, "runtime": "yaml", "resources": s.Resources, "variables": s.Variables, "outputs": s.Exports}
	for key, value := range s.Project {
		project[key] = value
	}
	s.writeYAML(filepath.Join(s.Dir, "Pulumi.yaml"), project)
	if s.settings != nil {
		s.writeYAML(s.settingsFile(), with(s.settings, "config", s.Config))
	}
}

func (s *Stack) writeYAML(path string, document Map) {
	s.t.Helper()
	contents, err := yaml.Marshal(document)
	must(s.t, err)
	must(s.t, os.WriteFile(path, contents, 0o600))
}
