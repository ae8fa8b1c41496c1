package sdk_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

// A program is the migration in one language, ready to run.
type program struct {
	dir          string
	env, command []string
}

// A stage is what one run changes of the defaults: a RollingNodeGroup on AL2, and after it a
// budget that needs all three pods of web.
type stage = lab.Map

// migration can only succeed if the budget is applied before the drain.
func migration() stage { return stage{"amiType": lab.AL2023, "minAvailable": 2} }

// stackOutputs are what each language's program prints.
type stackOutputs struct {
	NodeGroupName struct{ Value string }
	DesiredSize   struct{ Value float64 }
	UserData      struct {
		Value  string
		Secret bool
	}
}

// say runs a program that takes one stage, on top of the lab's usual group, and returns what it printed.
func (p program) say(t *testing.T, l *lab.Lab, changes ...stage) string {
	t.Helper()
	whole := l.NodeGroup().Properties
	for _, change := range changes {
		maps.Copy(whole, change)
	}
	argument, err := json.Marshal(whole)
	require.NoError(t, err)
	return run(t, p.dir, append(l.Env(), p.env...), append(slices.Clone(p.command), string(argument))...)
}

// up runs the program once, in one process for all the stages.
func (p program) up(t *testing.T, l *lab.Lab, stages ...stage) []stackOutputs {
	t.Helper()
	command := slices.Clone(p.command)
	for _, changes := range stages {
		whole := stage{"stack": "test", "rolling": true, "minAvailable": 3, "drain": lab.Map{"stallTimeout": "1m"}}
		maps.Copy(whole, l.NodeGroup().Properties)
		maps.Copy(whole, changes)
		argument, err := json.Marshal(whole)
		require.NoError(t, err)
		command = append(command, string(argument))
	}
	printed := run(t, p.dir, append(l.Env(), p.env...), command...)
	outputs, lines := make([]stackOutputs, len(stages)), json.NewDecoder(strings.NewReader(printed))
	for i := range outputs {
		require.NoError(t, lines.Decode(&outputs[i]), printed)
	}
	return outputs
}
