package report

import (
	"fmt"
	"slices"
	"time"
)

// Drained is the line that a node's turn leaves in the log. left is how many pods stay on it.
func Drained(node string, left int, took time.Duration, nth, of int) string {
	if left > 0 {
		return fmt.Sprintf("moved all but %s off %s (%d of %d)", Count(left, "pod"), node, nth, of)
	}
	return fmt.Sprintf("drained %s in %s (%d of %d)", node, Brief(took), nth, of)
}

// LeftBehind warns of the pods that end with their nodes.
func (p Standing) LeftBehind() string {
	return List("These pods were not moved, and end with their nodes:", p.Left)
}

// Overridden warns of what drain.force has set aside.
func (p Standing) Overridden() string {
	return List("drain.force overrides:", slices.DeleteFunc(slices.Clone(p.Blockers), outlastsForce))
}

func outlastsForce(b Blocker) bool { return b.Cause == Webhook }

// DataLoss warns of the pods that keep data on the old nodes.
func DataLoss(writers []Blocker) string {
	return List("These pods keep data on the old nodes:", writers)
}

// GoingOn warns of a successor that is only healthy enough.
func (p Standing) GoingOn() string { return "The roll goes on although " + p.Lagging }

// DaemonSetsHidden warns of a missing RBAC permission.
const DaemonSetsHidden = "The cluster does not let this identity list daemonsets.apps, so a DaemonSet whose pods are missing from the new nodes goes unnoticed. " +
	"See the ClusterRole in eksroll's docs/permissions.md"

// WebhooksHidden warns of another.
const WebhooksHidden = "The cluster does not let this identity list webhook configurations and namespaces, " +
	"so the last pod of a webhook that fails closed is evicted like any other. See the ClusterRole in eksroll's docs/permissions.md"

// Forecast gives a preview's warnings.
func (p Standing) Forecast(force bool) []string {
	warnings := slices.Clone(p.Warnings)
	if p.Unhealthy != "" {
		warnings = append(warnings, "The roll would stop, because "+p.Unhealthy+".")
	}
	var lasting, forced []Blocker
	for _, b := range p.Blockers {
		if force && !outlastsForce(b) {
			forced = append(forced, b)
		} else {
			lasting = append(lasting, b)
		}
	}
	if len(lasting) > 0 {
		warnings = append(warnings, List("As the cluster stands, these would hold up the roll, and stop it if they last:", lasting))
	}
	if len(forced) > 0 {
		warnings = append(warnings, List("As the cluster stands, these would hold up the roll until drain.force deletes them:", forced))
	}
	if len(p.Harms) > 0 {
		warnings = append(warnings, List("These pods will notice the roll:", p.Harms))
	}
	return warnings
}

// Pace gives the lines of a preview's summary on how the drain goes. forecast is nil if the cluster was not looked at.
func Pace(nodes int, pauseAfter *int, forecast *Standing) []string {
	pace := fmt.Sprintf("  Pace: %s at a time", Count(nodes, "node"))
	if forecast != nil {
		pace += "; " + Count(forecast.PodsLeft, "pod") + " will move"
	}
	if pauseAfter != nil {
		pace += "; a pause after " + Count(*pauseAfter, "node")
	}
	lines := []string{pace + "."}
	if forecast != nil && forecast.BalancerDelay > 0 {
		lines = append(lines, "  Load balancers: the last old node stays in them until the new nodes have been Ready for "+Brief(forecast.BalancerDelay)+".")
	}
	return lines
}

// QuotasHidden warns of a missing RBAC permission, once it matters.
const QuotasHidden = "The cluster does not let this identity list resourcequotas, so a surge that a quota refuses holds up the roll. " +
	"See the ClusterRole in eksroll's docs/permissions.md"
