package lineage

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Progress is what a roll has come to after its drain. The oldest of its groups holds it.
type Progress struct {
	Milestone Milestone
	Since     time.Time
	// Successor is the group that the roll goes onto. The progress says nothing of a later one.
	Successor string
	// UndoesResize is true for a shrink whose edit state cannot show, since it takes back one whose run was cut short.
	UndoesResize bool
}

const undoesResizeSuffix = " undoes-resize"

// Milestone is a kind of Progress. The zero value is a roll that has yet to finish its drain.
type Milestone string

// The milestones.
const (
	// Shrinking is for a group that is drained, whole or in part, with no successor.
	Shrinking   Milestone = "shrinking"
	Soaking     Milestone = "soaking"
	RollingBack Milestone = "rolling-back"
	RolledBack  Milestone = "rolled-back"
)

// Back reports whether a rollback has begun, and may have ended.
func (p Progress) Back() bool { return p.Milestone == RollingBack || p.Milestone == RolledBack }

// Entry records the progress.
func (p Progress) Entry() Entry {
	text := fmt.Sprintf("%s %d %s", p.Milestone, p.Since.UnixMilli(), p.Successor)
	if p.UndoesResize {
		text += undoesResizeSuffix
	}
	return Entry{ProgressTag: text}
}

// progressOf reads a group's tag. The successor comes last, because an Auto Scaling group's name may have spaces.
func progressOf(g cloud.Group) Progress {
	fields := strings.SplitN(g.Tags[ProgressTag], " ", 3)
	if len(fields) < 3 {
		return Progress{}
	}
	since, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil {
		return Progress{}
	}
	p := Progress{Milestone: Milestone(fields[0]), Since: time.UnixMilli(since)}
	p.Successor, p.UndoesResize = strings.CutSuffix(fields[2], undoesResizeSuffix)
	return p
}

// ProgressOnto reads how far the roll from these groups onto a successor has come.
func (f Family) ProgressOnto(successor string) Progress {
	if len(f) == 0 || successor == "" {
		return Progress{}
	}
	if p := progressOf(f.ByAge()[0]); p.Successor == successor {
		return p
	}
	return Progress{}
}

// A group that shrinks is its own successor, at another size.
const sizePrefix = "size="

// AtSize is the Successor in the progress of such a group.
func AtSize(size int) string { return sizePrefix + strconv.Itoa(size) }

// resizing is the milestone of a group that is about to be resized with no drain. Its Successor is the declared size alone.
const resizing Milestone = "resizing"

// Resizing notes that a run asks for a size, which state will not tell if the run is cut short.
func Resizing(declared int) Entry {
	return Progress{Milestone: resizing, Since: time.Now(), Successor: strconv.Itoa(declared)}.Entry()
}

// ResizeOf reads that note.
func ResizeOf(g cloud.Group) (declared int, noted bool) {
	p := progressOf(g)
	declared, err := strconv.Atoi(p.Successor)
	return declared, p.Milestone == resizing && err == nil
}

// MayNoteResize reports whether that note would take the place of no other progress.
func MayNoteResize(g cloud.Group) bool {
	_, noted := ResizeOf(g)
	return noted || g.Tags[ProgressTag] == ""
}

// ShrinkOf reads how far a group has come in shrinking. It is zero if that has not begun.
func ShrinkOf(g cloud.Group) Progress {
	if p := progressOf(g); strings.HasPrefix(p.Successor, sizePrefix) {
		return p
	}
	return Progress{}
}

// HasBegunToShrink reports whether a group's journal has such progress.
func HasBegunToShrink(g cloud.Group) bool { return ShrinkOf(g).Milestone != "" }

// Resize is a change of size that a group's Drain makes, since the AWS provider would end nodes undrained. As JSON it is one of the Drain's inputs.
type Resize struct {
	Size int `json:"size"`
	Min  int `json:"min"`
	Max  int `json:"max"`
}
