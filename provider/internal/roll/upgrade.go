package roll

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// After an upgrade, Pulumi has the old plugin delete the old Drain. That is another
// process, which never sees the program, and goes by the Drain's stored inputs.

// spansAnUpgrade reports whether another plugin is to run an old group's Drain.
func (s *arriving) spansAnUpgrade() bool {
	return slices.ContainsFunc(s.old, func(g cloud.Group) bool { return !s.hasNoDrainPending(g) && s.belongsToAnotherPlugin(g) })
}

// belongsToAnotherPlugin reports whether this one is not known to have the group's Drain.
func (s *arriving) belongsToAnotherPlugin(g cloud.Group) bool {
	plugin, _, _ := strings.Cut(g.Tags[lineage.DrainerTag], "/") // up to 0.3.0, a digest followed
	if former := s.arrival.FormerDrain; g.ARN == former.ARN {
		plugin = former.Plugin
	}
	return plugin != s.coordinator.Plugin
}

// A word is what a plugin tells the one that will run an old group's Drain. It follows its id in lineage.PluginTag.
type word string

const (
	// skips says that the component lives on, though no Drain has announced a successor.
	skips word = "skips"
	// drains stands until the new Drain has succeeded. Pulumi deletes the old one before then only if the component is gone.
	drains word = "drains"
)

func (c *Coordinator) signature(w word) string { return c.Plugin + " " + string(w) }

// lastWriter says who last wrote to a group's journal.
func (c *Coordinator) lastWriter(g cloud.Group) (isThisPlugin bool, said word) {
	plugin, rest, _ := strings.Cut(g.Tags[lineage.PluginTag], " ")
	return plugin == c.Plugin, word(rest)
}

// RecordSkip keeps an older plugin from taking the old groups' Drains for a teardown, in which it would drain their
// successor too. No failure stops a run under drain.skip.
func (c *Coordinator) RecordSkip(ctx context.Context, journal Journal, old lineage.Family) {
	for _, g := range old {
		_ = journal.Record(ctx, g, lineage.Entry{lineage.PluginTag: c.signature(skips)})
	}
}

// recordArrived takes the word drains back.
func (s *arriving) recordArrived(ctx context.Context) error {
	for _, g := range s.old {
		if err := s.world.Record(ctx, g, lineage.Entry{lineage.PluginTag: s.coordinator.Plugin}); err != nil {
			return err
		}
	}
	return nil
}

// tagDelay is how long AWS is given to show a tag that another process has written.
const tagDelay = 20 * time.Second

// settledFamily reads twice if it finds the word drains, which may have been taken back a moment ago.
func (s *retiring) settledFamily(ctx context.Context, self lineage.Member) (lineage.Family, error) {
	family, err := s.world.Generations(ctx, s.owner, self)
	own, _ := family.Find(self)
	if isThisPlugin, said := s.coordinator.lastWriter(own); err != nil || isThisPlugin || said != drains {
		return family, err
	}
	sleep(ctx, tagDelay)
	return s.world.Generations(ctx, s.owner, self)
}

// plain leaves out what only a process that has seen the program may act on. A stored abort, gate or hook may be long gone from that.
func (s Settings) plain() Settings {
	s.Hooks = nil
	return Settings{Options: s.Options, Timeout: s.Timeout, Skip: s.Skip, NoRollback: true}
}
