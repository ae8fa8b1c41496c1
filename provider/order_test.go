package provider

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

func TestAGroupDoesNotBeginIfItsWindowClosedWhileItWaited(t *testing.T) {
	for firstRoll, want := range map[time.Duration]report.Outcome{59 * time.Minute: "", 61 * time.Minute: report.Deferred} {
		synctest.Test(t, func(t *testing.T) { // whose clock starts at midnight
			run := &run{}
			first := run.link("urn:pulumi:dev::shop::eksroll:index:RollingNodeGroup::first")
			first.arrival = &roll.Arrival{}
			go first.once.Do(func() { time.Sleep(firstRoll) })
			synctest.Wait()
			second := &component{declaration: &declaration{urn: "urn:pulumi:dev::shop::eksroll:index:RollingNodeGroup::second"}}
			run.follow(second.urn, []string{string(first.urn)})
			groups := &survey.Component{Log: diagnostics{console: colourConsole{new([]string)}}}
			groups.Settings.Windows = window.Schedule{{Start: 0, End: 60}}

			wait, err := awaitTurn(t.Context(), run, second, groups, replace.Plan{NodeEdits: []string{"rotation changed"}, MayPostpone: true})

			require.NoError(t, err)
			assert.Equal(t, want, wait.outcome)
		})
	}
}
