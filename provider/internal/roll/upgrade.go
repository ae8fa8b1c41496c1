package roll

import (
	"context"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// After an upgrade, Pulumi has the old plugin delete the old Drain. That is another
// process, which never sees the program, and goes by the Drain's stored inputs.

// spansAnUpgrade reports whether another plugin is to run an old group's Drain.
func (s *arriving) spansAnUpgrade() bool {
	return slices.ContainsFunc(s.old, func(g cloud.Group) bool {
		plugin, _, _ := strings.Cut(g.Tags[lineage.DrainerTag], "/") // up to 0.3.0, a digest followed
		return !s.hasNoDrainPending(g) && plugin != s.coordinator.Plugin
	})
}

// skipMark follows the plugin's id in lineage.PluginTag.
const skipMark = " skips"

// RecordSkip tells an older plugin that the component lives on. Otherwise it would take the old groups' Drains for a teardown,
// and drain their successor too. Under drain.skip no Drain announces that, and no failure stops the run.
func (c *Coordinator) RecordSkip(ctx context.Context, journal Journal, old lineage.Family) {
	for _, g := range old {
		_ = journal.Record(ctx, g, lineage.Entry{lineage.PluginTag: c.Plugin + skipMark})
	}
}

// lastWriter says who last wrote to a group's journal.
func (c *Coordinator) lastWriter(g cloud.Group) (isThisPlugin, skipped bool) {
	plugin, skipped := strings.CutSuffix(g.Tags[lineage.PluginTag], skipMark)
	return plugin == c.Plugin, skipped
}

// plain leaves out what only a process that has seen the program may act on. A stored abort, gate or hook may be long gone from that.
func (s Settings) plain() Settings {
	s.Hooks = nil
	return Settings{Options: s.Options, Timeout: s.Timeout, Skip: s.Skip, NoRollback: true}
}
