package lineage

import (
	"fmt"
	"time"
)

// Progress is what a roll has come to after its drain. The oldest of its groups holds it.
type Progress struct {
	Step  Step
	Since time.Time
}

// Step is a kind of Progress. The zero value is a roll that has yet to finish its drain.
type Step string

// The steps.
const (
	Soaking     Step = "soaking"
	RollingBack Step = "rolling-back"
	RolledBack  Step = "rolled-back"
)

// Back reports whether a rollback has begun, and may have ended.
func (p Progress) Back() bool { return p.Step == RollingBack || p.Step == RolledBack }

// Entry records the progress of the roll onto one successor. It says nothing of a later one.
func (p Progress) Entry(successor string) Entry {
	return Entry{ProgressTag: fmt.Sprintf("%s %d %s", p.Step, p.Since.UnixMilli(), successor)}
}

// ProgressOnto reads how far the roll from these groups onto a successor has come.
func (f Family) ProgressOnto(successor string) Progress {
	if len(f) == 0 {
		return Progress{}
	}
	g := f.ByAge()[0]
	var step Step
	var since int64
	if n, _ := fmt.Sscan(g.Tags[ProgressTag], &step, &since); n < 2 {
		return Progress{}
	}
	if p := (Progress{step, time.UnixMilli(since)}); p.Entry(successor)[ProgressTag] == g.Tags[ProgressTag] {
		return p
	}
	return Progress{}
}
