// Command gensdk writes everything that is generated from schema.json: the three SDKs and the
// reference page.
//
//	gensdk SCHEMA ROOT
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: gensdk SCHEMA ROOT")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(schemaPath, root string) error {
	data, err := os.ReadFile(schemaPath)
	if err != nil {
		return err
	}
	var spec schema.PackageSpec
	if err := json.Unmarshal(data, &spec); err != nil {
		return fmt.Errorf("%s: %w", schemaPath, err)
	}

	page, err := reference(spec)
	if err != nil {
		return err
	}
	if err := writeFiles(root, files{"docs/reference.md": page}); err != nil {
		return err
	}

	for _, sdk := range sdks {
		generated, err := sdk.generate(spec)
		if err != nil {
			return fmt.Errorf("generating %s: %w", sdk.dir, err)
		}
		dir := filepath.Join(root, sdk.dir)
		if err := os.RemoveAll(filepath.Join(dir, sdk.wipe)); err != nil {
			return err
		}
		if err := writeFiles(dir, generated); err != nil {
			return err
		}
	}
	return nil
}

// files holds contents by relative path.
type files = map[string][]byte

func writeFiles(dir string, contents files) error {
	for name, data := range contents {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
