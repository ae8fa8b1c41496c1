package provider

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// settingsInState reads a program's settings, stores them, and reads them again as a Drain does.
func settingsInState(t *testing.T, inputs property.Map) roll.Settings {
	program, err := readProgram(kinds()[cloud.Managed], inputs, &pulumirpc.ConstructRequest{})
	require.NoError(t, err)
	stored, err := generationOf(value.Of(roll.Generation{Settings: program.Settings}).AsMap())
	require.NoError(t, err)
	return stored.Settings
}

func TestStoredSettingsAlwaysDecode(t *testing.T) {
	for _, zone := range []string{"europe/berlin", "posix/Europe/Berlin", "localtime", "Nowhere/Known"} {
		_, err := generationOf(parse(t, `{"settings": {"windows": [{"start": 0, "end": 60, "timeZone": "`+zone+`"}]}}`))
		assert.NoError(t, err, zone)
	}
	// An adoption hides updateConfig from the AWS provider, which would refuse this.
	assert.Positive(t, settingsInState(t, parse(t, workers, `{"updateConfig": {"maxUnavailable": 1e30}}`)).MaxUnavailable)
}

func TestAWindowThatNeverOpensIsRefused(t *testing.T) {
	inputs := parse(t, workers, `{"drain": {"windows": [{"start": "24:00", "end": "00:00"}]}}`)

	_, err := readProgram(kinds()[cloud.Managed], inputs, &pulumirpc.ConstructRequest{})

	assert.EqualError(t, err, `drain.windows[0]: ends as it starts, so it never opens. For a whole day, write start: "00:00" and end: "24:00"`)
}

func TestASecretWindowIsNotTold(t *testing.T) {
	night := parse(t, `{"start": "22:00", "end": "5:00", "timeZone": "europe/berlin"}`)
	list := func(window property.Value) property.Value { return property.New([]property.Value{window}) }
	drain := func(windows property.Value) property.Value { return value.With(property.Value{}, "windows", windows) }
	whyClosed := func(drain property.Value) string {
		return settingsInState(t, parse(t, workers).Set("drain", drain)).Windows.WhyClosed(time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC))
	}

	assert.Equal(t, "drain.windows is closed until Mon 2026-01-05 22:00 CET", whyClosed(drain(list(property.New(night)))))
	for secret, v := range map[string]property.Value{
		"drain":    drain(list(property.New(night))).WithSecret(true),
		"the list": drain(list(property.New(night)).WithSecret(true)),
		"a window": drain(list(property.New(night).WithSecret(true))),
		"a field":  drain(list(property.New(night.Set("start", night.Get("start").WithSecret(true))))),
	} {
		assert.Equal(t, "drain.windows is closed", whyClosed(v), secret)
	}
}

func TestHooksAreChecked(t *testing.T) {
	for hook, want := range map[string]string{
		`{"when": "before", "url": "https://a"}`:                     "drain.hooks[0].when: must be beforeRoll,",
		`{"when": "afterRoll"}`:                                      "drain.hooks[0].url: a hook needs a URL",
		`{"when": "afterRoll", "url": "a"}`:                          "drain.hooks[0].url: a URL starts with",
		`{"when": "afterRoll", "url": "https://a", "timeout": "0s"}`: "drain.hooks[0].timeout: must be a positive duration",
		`{"when": "afterRoll", "url": "https://a", "timeout": 60}`:   "drain.hooks[0]: must be an object whose",
		`{"when": "afterRoll", "url": "https://a", "query": "up"}`:   "drain.hooks[0].query: there is no such field",
	} {
		_, err := readProgram(kinds()[cloud.Managed], parse(t, workers, `{"drain": {"hooks": [`+hook+`]}}`), &pulumirpc.ConstructRequest{})
		assert.ErrorContains(t, err, want)
	}

	inputs := parse(t, workers, `{"drain": {"hooks": [{"when": "afterRoll", "url": "https://a?key=1"}]}}`)
	assert.Equal(t, []gate.Hook{{Spec: gate.Spec{URL: "https://a?key=1"}, When: gate.AfterRoll, Timeout: time.Hour}}, settingsInState(t, inputs).Hooks)
	assert.True(t, input.HasSecretSettings(inputs))
}

func TestASizeThatAWSWouldRefuseIsRefusedFirst(t *testing.T) {
	const whole = ": must be a whole number, 0 or more"
	for sizes, want := range map[string]string{
		`"minSize": 0, "desiredSize": 3, "maxSize": 0`: "scalingConfig.maxSize: must be a whole number, 1 or more. " +
			"To empty the group, set minSize and desiredSize to 0",
		`"minSize": -1, "desiredSize": 2, "maxSize": 6`:  "scalingConfig.minSize" + whole,
		`"minSize": 0, "desiredSize": 0.5, "maxSize": 6`: "scalingConfig.desiredSize" + whole,
	} {
		_, err := runningGroups()[cloud.Managed].plan(t, `{"scalingConfig": {`+sizes+`}}`)
		assert.EqualError(t, err, want)
	}

	selfManaged := runningGroups()[cloud.SelfManaged]
	_, err := selfManaged.plan(t, `{"minSize": 0, "desiredCapacity": -1}`)
	assert.EqualError(t, err, "desiredCapacity"+whole)
	assert.Equal(t, shrinks, selfManaged.effectOf(t, `{"minSize": 0, "maxSize": 0}`))
}
