package drain

// Goal is how far a roll goes. What follows from it, its Policy says.
type Goal int

const (
	// Empty moves every pod, or stops.
	Empty Goal = iota
	// Early is Empty for all but the pods that select their group by name. It is for a
	// drain that runs before the program has updated those, and that another follows.
	Early
	// Soak keeps the old nodes as Empty has left them for Roll.Soak, and watches what has moved.
	Soak
	// EarlySoak is the Soak that follows Early.
	EarlySoak
	// Cordon waits for the successor and cordons the old nodes. It moves nothing.
	Cordon
	// Teardown is Empty for a group that has no successor.
	Teardown
	// TeardownSoak is the Soak that follows Teardown.
	TeardownSoak
	// End has the instances of the nodes ended that a shrinking group has drained.
	End
	// Back rescues the pods that do not serve, and then has the others follow. New is the group that the roll began with.
	Back
)

// Policy is what a drain does for its goal.
type Policy struct {
	// Phase is its name on the roll's Lease.
	Phase string
	// Moves is false for a drain that only closes the old nodes.
	Moves bool
	// Final is true when the old groups may be deleted next, so that their emptiness is checked once more.
	Final bool
	// Gated, Pauses and Forcible are true where drain.gates, drain.pauseAfter with drain.windows, and drain.force apply.
	Gated, Pauses, Forcible bool
	// Soaks is true when the drain lasts for Roll.Soak.
	Soaks bool
	// LeavesFollowers passes over the pods that select their group by name.
	LeavesFollowers bool
	// GivesWay ends the drain as soon as no node stays in the cluster, as in a destroy.
	GivesWay bool
	// Ends is true when a strategy that has kept its drained instances so far is to end them.
	Ends bool
	// Reversed is true when the pods go back to where they came from. That asks nothing of the side that is broken.
	Reversed bool
	// NamesLeft tells at the end which pods stay.
	NamesLeft bool
}

// Policy returns the goal's row of the table.
func (g Goal) Policy() Policy {
	return [...]Policy{
		Empty:        {Phase: "draining", Moves: true, Final: true, Gated: true, Pauses: true, Forcible: true, NamesLeft: true},
		Early:        {Phase: "draining", Moves: true, Gated: true, Pauses: true, LeavesFollowers: true},
		Soak:         {Phase: "soaking", Moves: true, Final: true, Gated: true, Forcible: true, Soaks: true},
		EarlySoak:    {Phase: "soaking", Moves: true, Gated: true, LeavesFollowers: true, Soaks: true},
		Cordon:       {Phase: "cordoning"},
		Teardown:     {Phase: "draining", Moves: true, Final: true, Gated: true, Forcible: true, GivesWay: true, NamesLeft: true},
		TeardownSoak: {Phase: "soaking", Moves: true, Final: true, Gated: true, Forcible: true, GivesWay: true, Soaks: true},
		End:          {Phase: "terminating", Moves: true, Gated: true, Forcible: true, Ends: true},
		Back:         {Phase: "rolling-back", Moves: true, LeavesFollowers: true, Reversed: true, NamesLeft: true},
	}[g]
}
