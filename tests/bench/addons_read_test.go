package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFolderOfManifestsHasEachObjectOnce(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"new.yaml", "old.yaml"} {
		text := "# namespace: shop\nkind: Deployment\nmetadata: {name: web}\n---\n---\nkind: APIService\n---\nkind: Service\nmetadata: {name: web}\n"
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}

	_, err := readManifests(folder, nil)
	require.EqualError(t, err, "Deployment shop/web is in both new.yaml and old.yaml. Leave one out, as with WITHOUT=new.yaml")
	_, err = readManifests(folder, []string{"older.yaml"})
	require.ErrorContains(t, err, "WITHOUT names older.yaml")

	objects, err := readManifests(folder, []string{"old.yaml"})
	require.NoError(t, err)
	require.Equal(t, "[Namespace shop Service shop/web Deployment shop/web]", fmt.Sprint(objects))
}
