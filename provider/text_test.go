package provider

import (
	"context"
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// colourConsole shows messages as the CLI does in colour.
type colourConsole struct{ shown *[]string }

func (c colourConsole) Log(_ context.Context, _ diag.Severity, _ resource.URN, message string) error {
	*c.shown = append(*c.shown, colors.Always.Colorize(message))
	return nil
}

func (c colourConsole) LogStatus(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error {
	return c.Log(ctx, severity, urn, message)
}

func TestTextFromOutsideStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"held: <{%x%}>":           "held: < {%x%}>",
		"<{<{%%reset%}>%fg 1%}>":  "<{< {%%reset%}>%fg 1%}>",
		"\x1b[2Jgone\r\u009b":     `\x1b[2Jgone\x0d\x9b`,
		"cut in a rune: \xc3":     "cut in a rune: \ufffd",
		"100% of\n\tüber {a} <b>": "100% of\n\tüber {a} <b>",
	} {
		var shown []string
		log := diagnostics{console: colourConsole{&shown}}
		log.Info(text)
		log.Warning(text)
		log.InfoStatus(text)
		_, err := errorAsText(0, errors.New(text))

		assert.Equal(t, []string{want, want, want}, shown)
		assert.Equal(t, want, status.Convert(err).Message())
	}
}

func TestADrainThatFailsWithSuchTextKeepsItsState(t *testing.T) {
	failure, err := status.New(codes.Unknown, "<{%x%}>").WithDetails(&pulumirpc.ErrorResourceInitFailed{Id: "workers"})
	require.NoError(t, err)

	_, err = errorAsText(0, failure.Err())

	require.Len(t, status.Convert(err).Details(), 1)
	assert.Equal(t, "< {%x%}>", status.Convert(err).Message())
}
