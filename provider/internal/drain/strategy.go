package drain

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Strategy says which nodes leave, which of them is next, and how the groups are resized meanwhile.
type Strategy interface {
	Traits() Traits
	// Reversed is the strategy of the way back.
	Reversed() Strategy
	// Peak is the most instances that the groups have between them, given the old nodes and the new group's size.
	Peak(old, size int) int
	// Summary gives its lines of a preview.
	Summary() []string

	// on returns the strategy with what it settles once, as a drain begins.
	on(*snapshot.Cluster, Roll) Strategy
	// retires reports whether a node of an old group is to be emptied.
	retires(*corev1.Node) bool
	// ended reports whether the strategy has ended a node's instance, which the Node outlasts. countEnded counts those of the old groups.
	ended(Groups, *snapshot.Node) bool
	countEnded(Groups) int
	// isDue reports whether an old node is to be cordoned and drained now. Until it is, pods are only steered away from it.
	isDue(*view, *snapshot.Node) bool
	// resize chooses the nodes that are due next, and has instances ended or added. It reports whether the groups have their final sizes.
	resize(*decision) (sized bool)
	// goesOnWhileStarting reports whether the roll need not wait for so many new nodes that are on their way.
	goesOnWhileStarting(d *decision, starting int) bool
	// mayRest reports whether a pause would leave the cluster whole, once no turn is under way.
	mayRest(*decision) bool
	// rounds is how many times old nodes have to leave the load balancers, one time after another.
	rounds(pace int) int
	// revive adds nodes to a successor that has none, if that is all that it lacks and the strategy can.
	revive(*decision)
	// whyEmpty says what becomes of such a successor, or "" if only the user can give it nodes.
	whyEmpty(*view) string
	// obstacle says, in a preview, why a pod cannot be moved by this strategy, if it cannot.
	obstacle(*snapshot.Pod) string
}

// Traits are what the rest of a roll has to allow for.
type Traits struct {
	// KeepsOldNodesOpen is true when an old node takes pods until it is due, so that its group must not be tainted.
	KeepsOldNodesOpen bool
	// Resizes is true when the drain itself ends and adds instances. It then has to see them, and to drain all the old groups as one.
	Resizes bool
	// EndsFirst is true when an old instance ends before its replacement is launched, so that pods may have to wait for that.
	EndsFirst bool
	// Shrinks is true when only some nodes of a group leave, and no group takes over. Recalls is true on the way back from that, or from a teardown.
	Shrinks, Recalls bool
	// Min and Max are the bounds that the successor gets at the end of such a drain.
	Min, Max int
}

// StrategyFor returns the one that a group was born for. waves is nil if it has had all its nodes from the start.
func StrategyFor(waves *lineage.Waves) Strategy {
	switch {
	case waves == nil:
		return WholeGroup{}
	case waves.Extra == 0:
		return NoSpare{InWaves{*waves}}
	}
	return InWaves{*waves}
}

// WholeGroup drains every old node onto a successor that has its full size. Pulumi then deletes them all.
type WholeGroup struct{}

// Traits implements Strategy.
func (WholeGroup) Traits() Traits { return Traits{} }

// Reversed implements Strategy.
func (s WholeGroup) Reversed() Strategy { return s }

// Peak implements Strategy.
func (WholeGroup) Peak(old, size int) int { return old + size }

// Summary implements Strategy.
func (WholeGroup) Summary() []string { return nil }

func (s WholeGroup) on(*snapshot.Cluster, Roll) Strategy   { return s }
func (WholeGroup) retires(*corev1.Node) bool               { return true }
func (WholeGroup) ended(Groups, *snapshot.Node) bool       { return false }
func (WholeGroup) countEnded(Groups) int                   { return 0 }
func (WholeGroup) isDue(*view, *snapshot.Node) bool        { return true }
func (WholeGroup) resize(*decision) bool                   { return true }
func (WholeGroup) goesOnWhileStarting(*decision, int) bool { return false }
func (WholeGroup) mayRest(*decision) bool                  { return true }
func (WholeGroup) rounds(int) int                          { return 1 }
func (WholeGroup) revive(*decision)                        {}
func (WholeGroup) whyEmpty(*view) string                   { return "" }
func (WholeGroup) obstacle(*snapshot.Pod) string           { return "" }
