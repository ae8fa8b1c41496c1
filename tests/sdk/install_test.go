package sdk_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func TestDistIsTheSameFromAnotherFolder(t *testing.T) {
	t.Parallel()
	var checksums strings.Builder
	for _, name := range []string{npmPackage(), pluginArchive(), wheel()} {
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256([]byte(read(t, dist, name))), name)
	}
	assert.Equal(t, checksums.String(), read(t, dist, "checksums.txt"))

	elsewhere := t.TempDir()
	require.NoError(t, copyWorkTree(source, elsewhere))
	require.NoError(t, makeDist(elsewhere))
	assert.Equal(t, checksums.String(), read(t, elsewhere, "dist", "checksums.txt"))
}

func TestYAMLExampleMigratesWithTheInstalledArchive(t *testing.T) {
	t.Parallel()
	l := labWithInstalledPlugin(t, lab.Options{})
	stack, group := l.Stack(), l.NodeGroup().Properties
	for _, key := range []string{"clusterName", "nodeRoleArn", "subnetIds"} {
		stack.Config[lab.ProjectName+":"+key] = group[key]
	}
	use := func(program string) {
		stack.Project = nil
		require.NoError(t, yaml.Unmarshal([]byte(program), &stack.Project))
		stack.Project["name"] = lab.ProjectName
	}
	example := read(t, repo, "examples", "yaml", "Pulumi.yaml")

	use(strings.ReplaceAll(example, lab.AL2023, lab.AL2))
	stack.Up().Succeeds()
	require.Equal(t, lab.AL2, l.Group().AMIType)

	l.Mark()
	use(example)
	stack.Up().Succeeds()

	expectMigrated(t, l)
	assert.Equal(t, l.Group().Name, stack.Outputs()["nodeGroupName"])
	stack.Preview("--expect-no-changes").Succeeds()
}

// This is what `pulumi package add <git URL>` has Pulumi's Go language host do. It tests the last commit.
func TestFreshCloneBuildsAWorkingPlugin(t *testing.T) {
	t.Parallel()
	origin, err := filepath.Abs(repo)
	require.NoError(t, err)
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, nil, "git", "clone", "--quiet", "file://"+origin, ".")
	require.Contains(t, read(t, clone, "PulumiPlugin.yaml"), "runtime: go")
	run(t, clone, nil, "go", "build", "-o", filepath.Join(bin, "pulumi-resource-eksroll"))

	l := lab.NewWith(t, lab.Options{PluginDir: bin})
	stack := l.Stack().Set("workers", l.RollingNodeGroup())
	stack.Up().Succeeds()
	l.Deployment("web", 3)
	l.Budget("web", lab.MinAvailable(2))

	l.Mark()
	stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()

	expectMigrated(t, l)
}

// expectMigrated wants web's three pods on AL2023, each moved once and two of them Ready throughout.
func expectMigrated(t *testing.T, l *lab.Lab) {
	t.Helper()
	assert.Equal(t, lab.AL2023, l.Group().AMIType)
	l.ExpectFloor("web", 2)
	l.ExpectMoves("web", 3)
	l.ExpectGroupsEmptyWhenDeleted()
	l.ExpectNoLeftovers()
}

// fetching is the environment of a machine that has no Go, and may download a plugin.
func fetching(t *testing.T, l *lab.Lab) []string {
	path := []string{filepath.Join(l.Repo, "bin", "lab"), filepath.Dir(l.Pulumi)}
	for _, dir := range path {
		require.NoFileExists(t, filepath.Join(dir, "go"))
	}
	return []string{"PATH=" + strings.Join(path, string(os.PathListSeparator)), "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=false"}
}

func TestAProgramFetchesThePluginFromTheRelease(t *testing.T) {
	t.Parallel()
	l, p := lab.NewWith(t, lab.Options{AWSv7: true, NoPluginOnPath: true}), typeScriptProgram(t, "migrate", "carryOver")
	p.env = fetching(t, l)
	p.up(t, l, stage{})
	l.Deployment("web", 3)

	l.Mark()
	p.up(t, l, migration())

	expectMigrated(t, l)
	assert.DirExists(t, filepath.Join(l.Dir, "pulumi", "plugins", "resource-eksroll-v"+version))
}

func TestAStackFromTheLastReleaseMovesToTheFetchedPlugin(t *testing.T) {
	t.Parallel()
	var schema struct{ PluginDownloadURL string }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, source, "schema.json")), &schema))
	l := lab.NewWith(t, lab.Options{NoPluginOnPath: true})
	l.InstallPlugin("0.2.0", lab.Released(t, "0.2.0").PluginDir)
	stack := l.Stack().Set("workers", l.RollingNodeGroup().WithOption("version", "0.2.0"))
	stack.Up().Succeeds()
	l.Deployment("web", 3)
	l.Budget("web", lab.MinAvailable(2))
	l.Mark()
	for _, variable := range fetching(t, l) {
		name, value, _ := strings.Cut(variable, "=")
		stack.Setenv(name, value)
	}
	before, writes := l.Group(), len(l.AWS.Writes())

	stack.EditOption("workers", "version", version).EditOption("workers", "pluginDownloadURL", schema.PluginDownloadURL).Up().Succeeds()

	assert.Equal(t, before.Nodes, l.Group().Nodes)
	assert.Len(t, l.AWS.Writes(), writes)
	assert.Contains(t, stack.Export().OfType(":Drain")[0].Provider, "default_"+strings.ReplaceAll(version, ".", "_"))
	stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()
	expectMigrated(t, l)
}
