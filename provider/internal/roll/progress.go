package roll

import (
	"context"
	"maps"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// destination is what the journal's progress is about: the successor, or else the size that the old group is left with.
// It is empty for the groups in a cluster that the component has left, which have no soak and no rollback.
func (s *handover) destination() string {
	switch {
	case s.successor != nil:
		return s.successor.Name
	case s.course.Shrinks, s.course.Teardown != nil:
		return lineage.AtSize(s.course.Size)
	}
	return ""
}

// progress reads the journal.
func (s *handover) progress() lineage.Progress { return s.here().ProgressOnto(s.destination()) }

// note writes to it.
func (s *handover) note(ctx context.Context, milestone lineage.Milestone) error {
	first, progress := s.here().ByAge()[0], lineage.Progress{Milestone: milestone, Since: time.Now(), Successor: s.destination()}
	if s.course.Shrinks {
		asked, noted := lineage.ResizeOf(first)
		progress.UndoesResize = noted && asked > s.course.Size || s.progress().UndoesResize
	}
	entry := progress.Entry()
	if err := s.world.Record(ctx, first, entry); err != nil {
		return err
	}
	maps.Copy(first.Tags, entry)
	return nil
}

// noteDraining takes the last note back. With no successor to show that a roll is under way, the journal has to.
func (s *handover) noteDraining(ctx context.Context) error {
	if s.successor == nil {
		return s.note(ctx, lineage.Shrinking)
	}
	first := s.here().ByAge()[0]
	delete(first.Tags, lineage.ProgressTag)
	return ignoreNotFound(s.world.Erase(ctx, first, lineage.ProgressTag))
}
