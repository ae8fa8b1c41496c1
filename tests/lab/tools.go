package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// tools are the paths of what `make lab` provides.
type tools struct {
	repo, shims, kubernetes   string
	pulumi, bridge, terraform string
	awsVersion, schemaCache   string
}

func findTools(options Options) (tools, error) {
	repo, err := findRepo()
	if err != nil {
		return tools{}, err
	}
	cache := cacheDir()
	aws, version := filepath.Join(cache, "aws-v6"), "6.83.4"
	if options.AWSv7 {
		aws, version = filepath.Join(cache, "aws-v7"), "7.51.1"
	}
	terraform, err := filepath.Glob(filepath.Join(aws, "plugins/*/hashicorp/aws/*/*/terraform-provider-aws*"))
	if err != nil || len(terraform) == 0 {
		return tools{}, fmt.Errorf("terraform-provider-aws is not in %s: run `make lab`", aws)
	}
	found := tools{
		repo: repo, shims: filepath.Join(repo, "bin", "lab"), kubernetes: filepath.Join(cache, "kubernetes", "bin"),
		pulumi: filepath.Join(cache, "bin", "pulumi"), bridge: filepath.Join(cache, "bin", "pulumi-terraform-bridge"),
		terraform: terraform[0], awsVersion: version, schemaCache: aws,
	}
	for _, path := range []string{found.shims, found.kubernetes, found.pulumi, found.bridge} {
		if _, err := os.Stat(path); err != nil {
			return tools{}, fmt.Errorf("%w: run `make lab`", err)
		}
	}
	if options.OldestCLI {
		found.pulumi += "-oldest"
		if _, err := os.Stat(found.pulumi); err != nil {
			return tools{}, fmt.Errorf("%w: run `make oldest-cli`", err)
		}
	}
	return found, nil
}

func cacheDir() string {
	return cmp.Or(os.Getenv("EKSROLL_CACHE"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), "eksroll"))
}

// findRepo looks upwards from the working directory.
func findRepo() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "tools", "tools.mk")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the lab must be started from inside the repository")
}
