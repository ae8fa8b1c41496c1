package e2e

import (
	"testing"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestTextFromOutsideStaysTextInColour(t *testing.T) {
	s := rolling(t)
	s.AWS.SetAlarm("errors", awssim.Alarm, "<{%x%}> 100%d")
	s.migrate("drain.gates", gates(map[string]any{"alarm": "errors"}))

	s.stack.StartUp("--color", "always").AwaitOutput("<{ %x%}> 100%d").Interrupt().Wait().Fails().Omits("Unrecognized color")
	s.edit("drain", map[string]any{"<{%x%}>": true}).Preview("--color", "always").Fails("drain.<{ %x%}>: there is no such option")
}
