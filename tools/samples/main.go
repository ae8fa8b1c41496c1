// Command samples takes the code out of Markdown files so that it can be checked as it stands.
// TypeScript, Python and Go are written under DIR for their compilers, each named after its page
// and line. YAML, in Markdown or in a file of its own, is checked here against the schema.
//
//	samples SCHEMA DIR FILE...
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// layouts say where each language's samples go.
var layouts = map[string]string{
	"typescript": "typescript/%s.ts",
	"ts":         "typescript/%s.ts",
	"python":     "python/%s.py",
	"py":         "python/%s.py",
	"go":         "go/%s/main.go",
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: samples SCHEMA DIR FILE...")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func run(schemaPath, dir string, paths []string) error {
	data, err := os.ReadFile(schemaPath)
	if err != nil {
		return err
	}
	var pkg packageSchema
	if err := json.Unmarshal(data, &pkg); err != nil {
		return fmt.Errorf("%s: %w", schemaPath, err)
	}

	var errs []error
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for _, s := range samplesIn(path, string(text)) {
			if s.language == "yaml" || s.language == "yml" {
				for _, problem := range pkg.check(s.code) {
					errs = append(errs, fmt.Errorf("%s:%d: %s", path, s.line, problem))
				}
			} else if layout, ok := layouts[s.language]; ok {
				errs = append(errs, write(filepath.Join(dir, fmt.Sprintf(layout, s.name(path))), s.code))
			}
		}
	}
	return errors.Join(errs...)
}

func write(path, code string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(code), 0o644)
}

type sample struct {
	language, code string
	line           int
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^( *)```(\\w*)[^\n]*\n(.*?)^ *```")
	nonWordRunes = regexp.MustCompile(`[^0-9A-Za-z]+`)
)

// name is valid as a module or a package in every language.
func (s sample) name(path string) string {
	return fmt.Sprintf("%s_line%d", strings.Trim(nonWordRunes.ReplaceAllString(path, "_"), "_"), s.line)
}

func samplesIn(path, text string) []sample {
	if filepath.Ext(path) == ".yaml" {
		return []sample{{"yaml", text, 1}}
	}
	var samples []sample
	for _, at := range codeBlock.FindAllStringSubmatchIndex(text, -1) {
		indent, language, code := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		samples = append(samples, sample{
			language: language,
			code:     strings.ReplaceAll("\n"+code, "\n"+indent, "\n")[1:],
			line:     1 + strings.Count(text[:at[0]], "\n"),
		})
	}
	return samples
}
