package e2e

import (
	"flag"
	"testing"
)

var soak = flag.Bool("soak", false, "also play the stories that are left to `make soak`")

// leaveToSoak is for a slow story that the simulation plays too, or that tests a tool and not the plugin.
func leaveToSoak(t *testing.T) {
	t.Helper()
	if !*soak {
		t.Skip("`make soak` plays this")
	}
}
