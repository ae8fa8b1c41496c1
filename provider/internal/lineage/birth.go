package lineage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Birth is what a group was made for. Its DeclaredTag holds it, as words with spaces between.
type Birth struct {
	// Inputs names the optional inputs that the program set. A word that only a later release knows reads as one more.
	Inputs []string
	// Retry is a hash of the name of the attempt that failed before this one, if any.
	Retry string
	// Revert is true for a group that was made to take an edit back.
	Revert bool
	// Lowered is true for a group that an edit of the sizes has made smaller than one before it, and Raised for one larger than all.
	Lowered, Raised bool
	// Waves is the plan of a group that was born small. It has no bounds.
	Waves *Waves
}

const (
	retryWord   = "retry="
	revertWord  = "revert"
	loweredWord = "lowered"
	raisedWord  = "raised"
	wavesWord   = "waves=%d/%d/%d/%d/%d"
)

// BirthOf reads a group's tag.
func BirthOf(g cloud.Group) (b Birth) {
	for word := range strings.FieldsSeq(g.Tags[DeclaredTag]) {
		var w Waves
		_, notWaves := fmt.Sscanf(word, wavesWord, &w.Size, &w.Before, &w.Old, &w.Extra, &w.Declared)
		switch hash, isRetry := strings.CutPrefix(word, retryWord); {
		case isRetry:
			b.Retry = hash
		case word == revertWord:
			b.Revert = true
		case word == loweredWord:
			b.Lowered = true
		case word == raisedWord:
			b.Raised = true
		case notWaves == nil:
			b.Waves = &w
		default:
			b.Inputs = append(b.Inputs, word)
		}
	}
	return b
}

// String is the tag's value.
func (b Birth) String() string {
	words := slices.Clone(b.Inputs)
	if b.Retry != "" {
		words = append(words, retryWord+b.Retry)
	}
	if b.Revert {
		words = append(words, revertWord)
	}
	if b.Lowered {
		words = append(words, loweredWord)
	}
	if b.Raised {
		words = append(words, raisedWord)
	}
	if w := b.Waves; w != nil {
		words = append(words, fmt.Sprintf(wavesWord, w.Size, w.Before, w.Old, w.Extra, w.Declared))
	}
	return strings.Join(words, " ")
}
