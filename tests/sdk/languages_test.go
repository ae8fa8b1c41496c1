package sdk_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestTypeScript(t *testing.T) {
	t.Parallel()
	adoptAndMigrate(t, typeScriptProgram(t, "migrate", "carryOver"))
}

// typeScriptProgram compiles the named files of the typescript folder. The first is the program.
func typeScriptProgram(t *testing.T, names ...string) program {
	t.Helper()
	project, modules := t.TempDir(), filepath.Join(tools["NODE_TOOLS"], "node_modules")
	node := filepath.Join(tools["NODE_RUNTIME"], "bin", "node")
	require.NoError(t, os.CopyFS(project, os.DirFS("typescript")))
	require.NoError(t, os.CopyFS(project, os.DirFS(filepath.Join(repo, "examples", "pulumi-eks"))))

	// The other packages are links into the cache, so that npm has nothing to download.
	install := []string{"npm", "install", "--offline", "--ignore-scripts", "--prefix=.", filepath.Join(dist, npmPackage())}
	for _, name := range []string{"@pulumi/pulumi", "@pulumi/aws", "@pulumi/aws-v6", "@pulumi/eks", "@types/node"} {
		install = append(install, name+"@file:"+filepath.Join(modules, name))
	}
	run(t, project, nil, install...)
	compile := []string{node, filepath.Join(modules, ".bin", "tsc"), "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"}
	for _, name := range names {
		compile = append(compile, name+".ts")
	}
	run(t, project, nil, compile...)

	return program{dir: project, command: []string{node, names[0] + ".js"}}
}

func TestPython(t *testing.T) {
	t.Parallel()
	adoptAndMigrate(t, pythonProgram(t, "migrate.py"))
}

func pythonProgram(t *testing.T, file string) program {
	t.Helper()
	project, python := t.TempDir(), filepath.Join(tools["PYTHON_TOOLS"], "bin", "python")
	require.NoError(t, copyFile(filepath.Join("python", file), filepath.Join(project, file)))

	// The wheel's requirements have to be met by the cache, since there is no index to ask.
	run(t, project, nil, python, "-m", "pip", "install", "--no-index", "--prefix=installed", filepath.Join(dist, wheel()))
	sitePackages, err := filepath.Glob(filepath.Join(project, "installed", "lib*", "python*", "site-packages"))
	require.NoError(t, err)
	require.NotEmpty(t, sitePackages)

	return program{dir: project, env: []string{"PYTHONPATH=" + sitePackages[0]}, command: []string{python, file}}
}

func TestGo(t *testing.T) {
	t.Parallel()
	project, module := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(project, os.DirFS("go")))
	require.NoError(t, os.CopyFS(module, os.DirFS(filepath.Join(source, "sdk", "go"))))

	run(t, project, nil, "go", "mod", "edit", "-replace", "github.com/eksroll/pulumi-eksroll/sdk/go="+module)
	run(t, project, nil, "go", "build", "-o", "migrate")
	for _, heavy := range []string{"k8s.io/", "pulumi-aws", "pulumi/pkg/"} {
		assert.NotContains(t, read(t, module, "go.mod"), heavy)
	}

	adoptAndMigrate(t, program{dir: project, command: []string{filepath.Join(project, "migrate")}})
}

// adoptAndMigrate runs a program three times: with a plain group, with the class changed, and with
// the amiType changed. The last run also relaxes a budget that would let no pod go.
func adoptAndMigrate(t *testing.T, p program) {
	l := labWithInstalledPlugin(t, lab.Options{AWSv7: true})
	p.up(t, l, stage{"rolling": false})
	plain := l.Group()
	l.Deployment("web", 3)

	l.Mark()
	adopted := p.up(t, l, stage{})[0]
	assert.Equal(t, plain.Name, adopted.NodeGroupName.Value)
	assert.Equal(t, plain.Nodes, l.Group().Nodes)
	l.ExpectMoves("web", 0)

	migrated := p.up(t, l, migration())[0]
	expectMigrated(t, l)
	group := l.Group()
	assert.Equal(t, group.Name, migrated.NodeGroupName.Value)
	assert.EqualValues(t, 2, migrated.DesiredSize.Value)

	// Each SDK spells nested arguments its own way, and must leave a map's keys alone.
	assert.Equal(t, awssim.Scaling{Min: 1, Desired: 2, Max: 4}, group.Scaling)
	assert.Equal(t, map[string]string{"cost_center": "shop"}, group.Labels)
	assert.Equal(t, []awssim.Taint{{Key: "spare", Effect: "PREFER_NO_SCHEDULE"}}, group.Taints)
	assert.Contains(t, string(group.UpdateConfig), `"maxUnavailable":2`)

	userData, err := base64.StdEncoding.DecodeString(migrated.UserData.Value)
	require.NoError(t, err)
	assert.Contains(t, string(userData), "\necho hello\n")
	assert.True(t, migrated.UserData.Secret, "user data made from a secret")
}
