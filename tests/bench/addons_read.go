package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// The kinds that a drain meets, in the order of their creation. Others are passed over: a CRD or
// an APIService could send the API server to an address off loopback.
var (
	clusterKinds    = []string{"Namespace", "PriorityClass"}
	namespacedKinds = []string{
		"ResourceQuota", "Service", "PersistentVolumeClaim", "PodDisruptionBudget", "HorizontalPodAutoscaler",
		"DaemonSet", "Deployment", "StatefulSet", "Job", "CronJob",
	}
	webhookKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
	loadedKinds  = slices.Concat(clusterKinds, namespacedKinds, webhookKinds)
)

// defaultNamespace is a file's first line, for its objects that name none.
var defaultNamespace = regexp.MustCompile(`\A# namespace: (\S+)`)

// A manifest is one object, and the name of the file that it is from.
type manifest struct {
	*unstructured.Unstructured
	file string
}

func (m manifest) String() string {
	return m.GetKind() + " " + filepath.Join(m.GetNamespace(), m.GetName())
}

// readManifests returns a folder's objects in the order of their creation, with each namespace that they need.
func readManifests(folder string, without []string) ([]manifest, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("MANIFESTS must name a folder of YAML files: %w", err)
	}
	var all []manifest
	unmatched := slices.Clone(without)
	for _, entry := range entries {
		unmatched = slices.DeleteFunc(unmatched, func(name string) bool { return name == entry.Name() })
		if ext := filepath.Ext(entry.Name()); ext != ".yaml" && ext != ".yml" || slices.Contains(without, entry.Name()) {
			continue
		}
		objects, err := readFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		all = append(all, objects...)
	}
	switch {
	case len(unmatched) > 0:
		return nil, fmt.Errorf("WITHOUT names %s, which is not in %s", unmatched[0], folder)
	case len(all) == 0:
		return nil, fmt.Errorf("%s has no YAML file with an object of the kinds %v", folder, loadedKinds)
	}
	all, err = distinct(append(all, namespacesOf(all)...))
	slices.SortStableFunc(all, func(a, b manifest) int {
		return slices.Index(loadedKinds, a.GetKind()) - slices.Index(loadedKinds, b.GetKind())
	})
	return all, err
}

func readFile(path string) (objects []manifest, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	namespace := metav1.NamespaceDefault
	if match := defaultNamespace.FindSubmatch(text); match != nil {
		namespace = string(match[1])
	}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		m := manifest{&unstructured.Unstructured{}, filepath.Base(path)}
		if err := decoder.Decode(&m.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if slices.Contains(namespacedKinds, m.GetKind()) {
			m.SetNamespace(cmp.Or(m.GetNamespace(), namespace))
		} else if slices.Contains(loadedKinds, m.GetKind()) {
			m.SetNamespace("")
		} else {
			continue
		}
		objects = append(objects, m)
	}
}

func namespacesOf(objects []manifest) (namespaces []manifest) {
	for _, m := range objects {
		if name := m.GetNamespace(); name != "" {
			object := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}
			namespaces = append(namespaces, manifest{&unstructured.Unstructured{Object: object}, m.file})
		}
	}
	return namespaces
}

// distinct keeps the first of a namespace, and refuses any other object that comes twice.
func distinct(objects []manifest) (kept []manifest, err error) {
	files := map[string]string{}
	for _, m := range objects {
		first, seen := files[m.String()]
		if !seen {
			files[m.String()], kept = m.file, append(kept, m)
		} else if m.GetKind() != "Namespace" {
			return nil, fmt.Errorf("%s is in both %s and %s. Leave one out, as with WITHOUT=%s", m, first, m.file, first)
		}
	}
	return kept, nil
}
