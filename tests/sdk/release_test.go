// Package sdk_test uses eksroll as someone outside this repository does: from the packages that
// `make dist` builds, or from a fresh clone.
package sdk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

const (
	repo     = "../.."
	platform = runtime.GOOS + "-" + runtime.GOARCH
)

// What TestMain prepares for every test.
var (
	// source is a copy of the work tree, stamped as a release is, and dist is what `make dist` built in it.
	source, dist string
	version      string
	// tools are the folders that `make sdk-test-tools` names.
	tools = map[string]string{}
)

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "eksroll-sdk-")
	if err != nil {
		log.Fatal(err)
	}
	code := 1
	if err := prepare(scratch); err != nil {
		log.Print(err)
	} else {
		code = m.Run()
	}
	if err := os.RemoveAll(scratch); err != nil {
		log.Print(err)
	}
	os.Exit(code)
}

func prepare(scratch string) error {
	printed, err := output(repo, nil, "make", "--silent", "--file=tools/sdk.mk", "sdk-test-tools")
	if err != nil {
		return err
	}
	for line := range strings.Lines(printed) {
		if name, dir, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			tools[name] = dir
		}
	}
	text, err := os.ReadFile(filepath.Join(repo, "provider", "VERSION"))
	if err != nil {
		return err
	}
	version = strings.TrimSpace(string(text))

	source, dist = scratch, filepath.Join(scratch, "dist")
	if err := copyWorkTree(repo, source); err != nil {
		return err
	}
	if _, err := output(source, nil, "make", "stamp", "REPOSITORY="+serveRelease()); err != nil {
		return err
	}
	return makeDist(source)
}

// serveRelease answers as GitHub does for a release's files, and returns the repository's URL.
func serveRelease() string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /shop/eksroll/releases/download/v"+version+"/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(dist, r.PathValue("file")))
	})
	return httptest.NewServer(mux).URL + "/shop/eksroll" // it ends with the process
}

func makeDist(dir string) error {
	_, err := output(dir, nil, "make", "--file=tools/sdk.mk", "dist", "DIST=dist", "PLATFORMS="+platform)
	return err
}

// copyWorkTree copies the files that git does not ignore, committed or not.
func copyWorkTree(from, to string) error {
	names, err := output(repo, nil, "git", "ls-files", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, name := range strings.Split(strings.TrimSpace(names), "\n") {
		err := copyFile(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}

// output runs a command in dir and returns its standard output. A nil env is this process's.
func output(dir string, env []string, command ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, stdout, &stderr)
	}
	return string(stdout), nil
}

func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	stdout, err := output(dir, env, command...)
	require.NoError(t, err)
	return stdout
}

func pluginArchive() string {
	return "pulumi-resource-eksroll-v" + version + "-" + platform + ".tar.gz"
}
func npmPackage() string { return "eksroll-pulumi-eksroll-" + version + ".tgz" }
func wheel() string      { return "pulumi_eksroll-" + version + "-py3-none-any.whl" }

// labWithInstalledPlugin has the plugin in a Pulumi home that was empty, and nothing of ours on PATH.
func labWithInstalledPlugin(t *testing.T, options lab.Options) *lab.Lab {
	t.Helper()
	options.NoPluginOnPath = true
	l := lab.NewWith(t, options)
	run(t, l.Dir, l.Env(), l.Pulumi, "plugin", "install", "resource", "eksroll", version, "--file", filepath.Join(dist, pluginArchive()))
	return l
}
