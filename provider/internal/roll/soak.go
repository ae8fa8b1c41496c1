package roll

import (
	"context"
	"maps"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// soakAt notes its start in the journal, so that a second run waits only for the rest.
func (s *handover) soakAt(ctx context.Context, goal drain.Goal) (outcome, error) {
	if s.settings.Soak == 0 || s.successor == nil || len(s.here()) == 0 {
		return finished, nil
	}
	if s.progress().Milestone != lineage.Soaking {
		if err := s.note(ctx, lineage.Soaking); err != nil {
			return finished, err
		}
	}
	roll := s.newRoll(goal)
	roll.Soak, roll.SoakNoted = s.settings.Soak, s.progress().Since
	return s.afterStop(ctx, s.carryOut(ctx, roll, &outside{fleet: s.site, old: s.here(), successor: s.successor}))
}

// progress reads the journal.
func (s *handover) progress() lineage.Progress {
	if s.successor == nil {
		return lineage.Progress{}
	}
	return s.here().ProgressOnto(s.successor.Name)
}

// note writes to it. The zero Milestone takes the last note back.
func (s *handover) note(ctx context.Context, milestone lineage.Milestone) error {
	first := s.here().ByAge()[0]
	if milestone == "" {
		delete(first.Tags, lineage.ProgressTag)
		return ignoreNotFound(s.site.Erase(ctx, first, lineage.ProgressTag))
	}
	entry := lineage.Progress{Milestone: milestone, Since: time.Now(), Successor: s.successor.Name}.Entry()
	if err := s.site.Record(ctx, first, entry); err != nil {
		return err
	}
	maps.Copy(first.Tags, entry)
	return nil
}
