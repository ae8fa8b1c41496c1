package lab

import (
	"os"
	"os/exec"
	"path/filepath"
)

// A Release is the product as users have it.
type Release struct {
	// PluginDir holds its plugin, and Schema is the path of its schema.json.
	PluginDir, Schema string
}

// Releases lists the versions that users have, oldest first.
func Releases() []string { return []string{"0.1.0", "0.2.0", "0.3.0"} }

// Released returns one of the Releases, which `make released` builds from the repository's history.
func Released(t T, version string) Release {
	t.Helper()
	dir := filepath.Join(cacheDir(), "releases", version)
	release := Release{PluginDir: filepath.Join(dir, "plugin"), Schema: filepath.Join(dir, "schema.json")}
	if _, err := os.Stat(release.Schema); err != nil {
		t.Fatalf("lab: %v: run `make released`", err)
	}
	return release
}

// InstallPlugin installs the plugin in dir as a version of the product, in place of any that has
// that version. It is for a lab with NoPluginOnPath.
func (l *Lab) InstallPlugin(version, dir string) {
	l.t.Helper()
	install := exec.Command(l.Pulumi, "plugin", "install", "resource", "eksroll", version,
		"--exact", "--reinstall", "--file", filepath.Join(dir, "pulumi-resource-eksroll"))
	install.Dir, install.Env = l.Dir, l.Env()
	if output, err := install.CombinedOutput(); err != nil {
		l.t.Fatalf("lab: installing eksroll %s: %v\n%s", version, err, output)
	}
}
