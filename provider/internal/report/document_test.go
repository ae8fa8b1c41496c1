package report

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
)

func TestEveryBlockerHasAPublishedCodeAndARemedy(t *testing.T) {
	text, err := os.ReadFile("../../../docs/report.schema.json")
	require.NoError(t, err)
	var schema struct {
		Properties struct {
			Blockers struct {
				Items struct {
					Properties struct{ Code struct{ Enum []string } }
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal(text, &schema))
	all := Status{Unhealthy: "x", Gates: []gate.Answer{{Verdict: gate.Fail}, {Verdict: gate.Unknown}}}
	for cause := Misfit; cause <= Resizing; cause++ {
		all.Blockers = append(all.Blockers, Blocker{Cause: cause})
	}

	var codes []string
	for _, o := range append(all.obstacles(), ErrorObstacle("", "")) {
		assert.NotEmpty(t, o.Remedy, o.Code)
		codes = append(codes, o.Code)
	}

	assert.ElementsMatch(t, schema.Properties.Blockers.Items.Properties.Code.Enum, codes)
}

func TestARollbackIsToldWithItsCause(t *testing.T) {
	harm := &Stop{Why: "stopped: a gate fails", Plan: Status{
		Progress: Progress{OldNodes: 3, Drained: 1}, Gates: []gate.Answer{{Gate: "drain.gates[0] (alarm 5xx)", Verdict: gate.Fail, Detail: "it is in ALARM"}},
	}}
	stop := &Stop{Why: "rolled back: the pods are on the old nodes again", RolledBack: true, For: harm}
	d := NewDocument("urn")

	d.Fail(stop)
	d.Fail(errors.New("the component has failed"))

	assert.Equal(t, RolledBack, d.Outcome)
	assert.Equal(t, "gate-failed", d.Blockers[0].Code)
	assert.Equal(t, "roll stopped: a gate fails (1 of 3 nodes drained)\n"+
		"  drain.gates[0] (alarm 5xx) fails: it is in ALARM\n"+
		"rolled back: the pods are on the old nodes again\n"+
		"Both groups are still running. Run `pulumi up` to try again, or revert the change to end with one group.", d.Message)
}
