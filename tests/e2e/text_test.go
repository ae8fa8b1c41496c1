package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTextFromOutsideStaysTextInColour(t *testing.T) {
	s := rolling(t)
	s.EditNode(s.Nodes()[0].Name, func(n *corev1.Node) { n.Annotations = map[string]string{"eksroll.io/request": "<{%x%}> 100%d"} })

	s.migrate().StartUp("--color", "always").AwaitOutput("< {%x%}> 100%d").Interrupt().Wait().Fails().Omits("Unrecognized color")
	s.stack.Preview("--color", "always").Succeeds("< {%x%}> 100%d")
}
