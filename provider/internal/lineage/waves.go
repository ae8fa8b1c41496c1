package lineage

import (
	"fmt"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Waves is the plan of a roll whose new group is born small. As JSON it is one of the Drain's inputs.
type Waves struct {
	// Size is what the new group grows to, and Before the size of the old one when the roll began.
	Size   int `json:"size"`
	Before int `json:"before"`
	// Old counts the old nodes when the new group was born: more than Before, if an earlier attempt stood.
	Old int `json:"old"`
	// Extra is drain.maxExtraNodes.
	Extra int `json:"extra"`
	// Declared is the desired size in the program, by which an edit of it shows.
	Declared int `json:"-"`
	// Min and Max are the program's bounds, which the group gets by the end. Its tag does not hold them.
	Min int `json:"min"`
	Max int `json:"max"`
}

const wavesWord = "waves=%d/%d/%d/%d/%d"

// Word is for the DeclaredTag of the new group.
func (w Waves) Word() string {
	return fmt.Sprintf(wavesWord, w.Size, w.Before, w.Old, w.Extra, w.Declared)
}

// WavesOf reads the plan that a group was born with.
func WavesOf(g cloud.Group) (w Waves, ok bool) {
	for word := range strings.FieldsSeq(g.Tags[DeclaredTag]) {
		if _, err := fmt.Sscanf(word, wavesWord, &w.Size, &w.Before, &w.Old, &w.Extra, &w.Declared); err == nil {
			return w, true
		}
	}
	return Waves{}, false
}

// Peak is the most instances that the groups may have between them. A revert begins with the extra nodes of two attempts.
func (w Waves) Peak() int {
	return max(w.Size, w.Before, w.Old) + w.Extra
}

// Count is how many waves it takes.
func (w Waves) Count() int { return (w.Old + w.Extra - 1) / w.Extra }
