package roll

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDocsDiagramIsTheTable(t *testing.T) {
	var diagram strings.Builder
	for _, r := range phases() {
		for _, result := range slices.Sorted(maps.Keys(r.next)) {
			fmt.Fprintln(&diagram, strings.TrimSuffix(fmt.Sprintf("    %s --> %s: %s", r.phase, r.next[result], result), ": "))
		}
	}
	doc, err := os.ReadFile("../../../docs/how-it-works.md")
	require.NoError(t, err)

	require.Contains(t, string(doc), ": old Drain is deleted\n"+diagram.String()+"```")
}
