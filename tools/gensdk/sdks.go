package main

import (
	"context"
	"fmt"

	"github.com/blang/semver"
	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// tool is how the header of each generated file names its maker.
const tool = "`make generate`"

type sdk struct {
	dir string
	// wipe is the part of dir that is emptied first, so that a removed resource leaves no file behind.
	wipe      string
	generator func(*schema.Package) (files, error)
}

var sdks = []sdk{
	{"sdk/nodejs", ".", func(pkg *schema.Package) (files, error) {
		return nodejs.GeneratePackage(tool, pkg, nil, nil, false, noOtherPackages{})
	}},
	{"sdk/python", ".", func(pkg *schema.Package) (files, error) {
		generated, err := python.GeneratePackage(tool, pkg, nil, noOtherPackages{})
		if err != nil {
			return nil, err
		}
		// pyproject.toml names a README that the generator puts one level down.
		generated["README.md"] = generated["pulumi_eksroll/README.md"]
		return generated, nil
	}},
	// go.mod and go.sum are kept by hand.
	{"sdk/go", "eksroll", func(pkg *schema.Package) (files, error) {
		return gogen.GeneratePackage(tool, pkg, nil)
	}},
}

// generate binds the schema afresh, because each generator changes the package that it is given.
func (s sdk) generate(spec schema.PackageSpec) (files, error) {
	pkg, diagnostics, err := schema.BindSpec(spec, noOtherPackages{}, schema.ValidationOptions{})
	if err != nil {
		return nil, err
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return s.generator(pkg)
}

// noOtherPackages is a schema loader that keeps the SDKs from depending on any SDK but Pulumi's.
type noOtherPackages struct{}

func foreign(name string) error {
	return fmt.Errorf("the schema refers to package %s, which its SDKs would then depend on", name)
}

func (noOtherPackages) LoadPackage(name string, _ *semver.Version) (*schema.Package, error) {
	return nil, foreign(name)
}

func (noOtherPackages) LoadPackageV2(_ context.Context, d *schema.PackageDescriptor) (*schema.Package, error) {
	return nil, foreign(d.Name)
}

func (noOtherPackages) LoadPackageReference(name string, _ *semver.Version) (schema.PackageReference, error) {
	return nil, foreign(name)
}

func (noOtherPackages) LoadPackageReferenceV2(_ context.Context, d *schema.PackageDescriptor) (schema.PackageReference, error) {
	return nil, foreign(d.Name)
}
