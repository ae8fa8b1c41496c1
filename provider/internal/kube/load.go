package kube

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxKubeconfigSize holds about a thousand clusters.
const maxKubeconfigSize = 4 << 20

// load reads a kubeconfig's contents, or the file at a path.
func load(source string) (*clientcmdapi.Config, error) {
	path := strings.TrimSpace(source)
	if strings.ContainsAny(path, "\n{") {
		return parse([]byte(source))
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = filepath.Join(home, path[2:])
	}
	data, err := readAtMost(path, maxKubeconfigSize+1)
	if err != nil {
		return nil, errors.New("`kubeconfig` is not the path of a readable kubeconfig file: correct the path, or give the file's contents")
	}
	file, err := parse(data)
	if err != nil {
		return nil, err
	}
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
	}
	return file, clientcmd.ResolveLocalPaths(file)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}

func parse(data []byte) (*clientcmdapi.Config, error) {
	if len(data) > maxKubeconfigSize {
		return nil, fmt.Errorf("`kubeconfig` is larger than %d MiB: keep only this cluster, with `kubectl config view --minify --flatten`", maxKubeconfigSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("`kubeconfig` is not text: %w", err)
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		return nil, explainParseError(text, err)
	}
	return file, nil
}

// explainParseError says where and why in its own words, since the parser's can quote a secret.
func explainParseError(text []byte, cause error) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return errors.New("`kubeconfig` holds NUL bytes, as UTF-16 does: save it as UTF-8")
	}
	var where string
	var line []byte
	if !json.Valid(text) { // part of a JSON document fails for another reason than the whole
		var number int
		number, line = failingLine(text, cause)
		where = fmt.Sprintf(" on line %d", number)
	}
	why := "give the YAML or JSON of a kubeconfig file, or its path"
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(cause, &mistyped) && mistyped.Field != "":
		why = mistyped.Field + " has the wrong type"
	case errors.As(cause, new(base64.CorruptInputError)):
		why = "a field that ends in -data is not base64"
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		why = "it is indented with a tab, and YAML takes only spaces"
	}
	return fmt.Errorf("`kubeconfig` does not parse%s: %s", where, why)
}

// failingLine finds the line with which the text begins to fail as the whole does. The parser gives
// a line for some errors only, and for some of those the one before.
func failingLine(text []byte, cause error) (number int, line []byte) {
	lines := bytes.SplitAfter(text, []byte("\n"))
	i := sort.Search(len(lines)-1, func(i int) bool {
		_, err := clientcmd.Load(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == cause.Error()
	})
	return i + 1, lines[i]
}
