package provider

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	keptURN     = "urn:pulumi:dev::shop::eksroll:index:RollingNodeGroup::workers"
	childOfKept = "urn:pulumi:dev::shop::eksroll:index:RollingNodeGroup$"
)

// exportOf has a roll under way. Each of the four texts begins a resource: the new group and Drain, then the old.
func exportOf(newGroup, newDrain, oldGroup, oldDrain string) string {
	const group, drain = childOfKept + "aws:eks/nodeGroup:NodeGroup::workers", childOfKept + "eksroll:index:Drain::workers"
	return `{"version": 3, "deployment": {"unheard of": 1.50, "resources": [
  {"urn": "urn:pulumi:dev::shop::aws:s3/bucket:Bucket::logs", "delete": true, "outputs": {"size": 12345678901234567890, "note": "<\u00e9>"}},
  { ` + newGroup + `"urn": "` + group + `", "id": "c:new", "outputs": {"arn": "new", "delete": true}},
  { ` + newDrain + `"urn": "` + drain + `", "id": "new"},
  { ` + oldGroup + `"urn": "` + group + `", "id": "c:old", "outputs": {"arn": "old"}},
  { ` + oldDrain + `"urn": "` + drain + `", "id": "old"}
]}}
`
}

const doomed, spared = `"delete": true, `, `"delete": false, `

func keepOld(urn, state string) (string, error) {
	var out strings.Builder
	err := KeepOld(urn, strings.NewReader(state), &out)
	return out.String(), err
}

func TestKeepOldChangesFourFlagsAndNoOtherByte(t *testing.T) {
	before, after := exportOf("", "", doomed, doomed), exportOf(doomed, doomed, spared, spared)
	asUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(before)
	require.NoError(t, err)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, c := range map[string]struct{ in, want string }{
		"as exported":              {before, after},
		"with a byte order mark":   {"\ufeff" + before, after},
		"as PowerShell 5 saves it": {asUTF16, after},
		"with CRLF":                {crlf(before), crlf(after)},
	} {
		got, err := keepOld(keptURN, c.in)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestKeepOldRefusesWhatItDoesNotUnderstand(t *testing.T) {
	rolling := exportOf("", "", doomed, doomed)
	changed := func(from, to string) string { return strings.Replace(rolling, from, to, 1) }
	for says, c := range map[string]struct{ urn, state string }{
		"is not the URN of":              {childOfKept + "eksroll:index:Drain::workers", rolling},
		"Copy that from":                 {"workers", rolling},
		"has no group under":             {keptURN + "2", rolling},
		"not what `pulumi stack export`": {keptURN, rolling[:100]},
		"has version 5":                  {keptURN, changed(`"version": 3`, `"version": 5`)},
		"pending operations":             {keptURN, changed(`"unheard of": 1.50`, `"pending_operations": [{}]`)},
		"resource 1 of the state":        {keptURN, changed(`"id": "c:new"`, `"id": 7`)},
		"the component's group already":  {keptURN, exportOf(doomed, doomed, spared, spared)},
		"are not one in use":             {keptURN, exportOf(doomed, doomed, doomed, doomed)},
		"whose creation failed":          {keptURN, changed(`"arn": "old"`, "")},
	} {
		out, err := keepOld(c.urn, c.state)
		require.ErrorContains(t, err, says)
		assert.Empty(t, out, says)
	}
}
