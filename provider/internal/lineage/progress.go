package lineage

import (
	"fmt"
	"time"
)

// Progress is what a roll has come to after its drain. The oldest of its groups holds it.
type Progress struct {
	Milestone Milestone
	Since     time.Time
}

// Milestone is a kind of Progress. The zero value is a roll that has yet to finish its drain.
type Milestone string

// The milestones.
const (
	Soaking     Milestone = "soaking"
	RollingBack Milestone = "rolling-back"
	RolledBack  Milestone = "rolled-back"
)

// Back reports whether a rollback has begun, and may have ended.
func (p Progress) Back() bool { return p.Milestone == RollingBack || p.Milestone == RolledBack }

// Entry records the progress of the roll onto one successor. It says nothing of a later one.
func (p Progress) Entry(successor string) Entry {
	return Entry{ProgressTag: fmt.Sprintf("%s %d %s", p.Milestone, p.Since.UnixMilli(), successor)}
}

// ProgressOnto reads how far the roll from these groups onto a successor has come.
func (f Family) ProgressOnto(successor string) Progress {
	if len(f) == 0 {
		return Progress{}
	}
	g := f.ByAge()[0]
	var milestone Milestone
	var since int64
	if n, _ := fmt.Sscan(g.Tags[ProgressTag], &milestone, &since); n < 2 {
		return Progress{}
	}
	if p := (Progress{milestone, time.UnixMilli(since)}); p.Entry(successor)[ProgressTag] == g.Tags[ProgressTag] {
		return p
	}
	return Progress{}
}
