package drain

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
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
	w := newWorld(1, 1)
	w.roll.New.Trouble, w.roll.Gates = "DEGRADED", []gate.Answer{{Verdict: gate.Fail}, {Verdict: gate.Unknown}}
	all, _ := w.run()
	for cause := report.Misfit; cause <= report.Balancer; cause++ {
		all.Blockers = append(all.Blockers, report.Blocker{Cause: cause})
	}
	for _, cause := range []report.HoldCause{daemonSetLost, onHold, aborted, otherRun, lockRefused, cannotSpare} {
		all.Holds = append(all.Holds, report.Hold{Cause: cause, Remedy: "any"})
	}
	all.Holds = append(all.Holds, report.CredentialsExpired(assert.AnError))
	d := report.NewDocument("urn")
	d.Advance(all.Status)

	var codes []string
	for _, o := range append(d.Blockers, report.ErrorObstacle("", "")) {
		assert.NotEmpty(t, o.Remedy, o.Code)
		codes = append(codes, o.Code)
	}

	assert.ElementsMatch(t, schema.Properties.Blockers.Items.Properties.Code.Enum, codes)
	runbook, err := os.ReadFile("../../../docs/runbook.md")
	require.NoError(t, err)
	var sections []string
	for _, heading := range regexp.MustCompile("(?m)^### `(.*)`$").FindAllStringSubmatch(string(runbook), -1) {
		sections = append(sections, heading[1])
	}
	assert.ElementsMatch(t, codes, sections, "the runbook has a section for each code, and no other")
	for _, code := range codes[:len(codes)-1] { // the last is for errors that are no stop
		assert.Contains(t, (&report.Stop{Status: all.Status}).Error(), "["+code+"]")
	}
}

func TestARollbackIsToldWithItsCause(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter = new(1)
	w.run()
	w.roll.Gates = []gate.Answer{{Gate: "drain.gates[0] (alarm 5xx)", Verdict: gate.Fail, Detail: "it is in ALARM"}}
	plan, _ := w.run()
	harm := plan.Stop()
	stop := &report.Stop{Why: "rolled back: the pods are on the old nodes again", RolledBack: true, For: harm}
	d := report.NewDocument("urn")

	d.Fail(stop)
	d.Fail(errors.New("the component has failed"))

	assert.Equal(t, report.RolledBack, d.Outcome)
	assert.Equal(t, []string{"gate-failed", "it is in ALARM"}, []string{d.Blockers[0].Code, d.Blockers[0].Reason})
	assert.Equal(t, "roll stopped: a gate fails (1 of 3 nodes drained)\n"+
		"  drain.gates[0] (alarm 5xx) fails: it is in ALARM\n"+
		"rolled back: the pods are on the old nodes again\n"+
		"  See [gate-failed] in eksroll's docs/runbook.md\n"+
		"Both groups are still running. Revert the change to end with one group, or set EKSROLL_RETRY=1 to try again.", d.Message)
}
