package lineage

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

// Peak is the most instances that the groups may have between them. A revert begins with the extra nodes of two attempts.
func (w Waves) Peak() int {
	return max(w.Size, w.Before, w.Old) + w.Extra
}
