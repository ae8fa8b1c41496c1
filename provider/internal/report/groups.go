package report

import (
	"fmt"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Abandoned tells the user about a group that is theirs to delete.
func Abandoned(g cloud.Group) string {
	return fmt.Sprintf("node group %s is drained but still running, and Pulumi will not delete it. %s", g.Name, ToDelete(g))
}

// ToDelete gives the command that deletes a group.
func ToDelete(g cloud.Group) string { return "To delete it: " + g.DeleteCommand() }

// GivenAway warns of a group whose Drain is deleted, and that seems to live on.
func GivenAway(g cloud.Group) string {
	return fmt.Sprintf("Node group %s was not drained. It has lost this component's %s tags, as when a plain %s takes it over and it stays. "+
		"If it is being deleted, its pods end with it.", g.Name, lineage.TagPrefix, g.Kind.Traits().Resource)
}

// CouldNotRoll warns, when there is no roll, of a cluster that cannot be reached.
func CouldNotRoll(cause error) string {
	return "The group is in place, but a roll would stop before it began: " + cause.Error()
}

// MayStillGrow warns that an old group could not be hidden from the autoscaler.
func MayStillGrow(cause error) string {
	return "The cluster autoscaler may still grow the old group: " + cause.Error()
}

// MayNotGrow warns that a group could not be shown to the autoscaler again.
func MayNotGrow(g cloud.Group, cause error) string {
	return fmt.Sprintf("The cluster autoscaler may no longer find %s: %v", g.Name, cause)
}

// NotTainted warns that an old group's late nodes are open to pods.
func NotTainted(g cloud.Group) string {
	return fmt.Sprintf("EKS is changing %s, so it was not tainted: a node that joins it between updates can take pods", g.Name)
}

// StillTainted warns that a group which is to take pods again is closed to its late nodes.
func StillTainted(g cloud.Group, cause error) string {
	return fmt.Sprintf("%s keeps the taint eksroll.io/retiring, so a node that joins it later takes no pods. "+
		"Every `pulumi up` tries again to lift it. The group is %s. %v", g.Name, g.Condition(), cause)
}

// TryWaves is the remedy for an account that has no room for a second group.
const TryWaves = "a group that is created under drain.maxExtraNodes grows in waves, with only so many nodes to spare"

// InstancesHidden warns of a missing IAM permission.
const InstancesHidden = "The AWS identity lacks the IAM permission autoscaling:DescribeAutoScalingGroups, or a route to that service, " +
	"so the old nodes are known only by their label eks.amazonaws.com/nodegroup"

// RoleLosesAccess warns that a teardown may shut out other nodes, such as the one named.
func RoleLosesAccess(g cloud.Group, node string) string {
	return fmt.Sprintf("%s is the last managed group with the role %s, so EKS takes that role out of aws-auth. "+
		"Other nodes that use it, as %s may, turn NotReady unless it has an access entry or you map it again.", g.Name, g.NodeRole, node)
}

// Undrained warns of a teardown that goes on without its cluster.
func Undrained(groups lineage.Family, cause error) string {
	return fmt.Sprintf("Deleting the group without a drain, so the pods on %s end with their nodes: %v", strings.Join(groups.Names(), " and "), cause)
}

// Attaching tells of the load balancers that a new group takes over.
func Attaching(group, old string, attachments []string) string {
	return fmt.Sprintf("attaching %s to the load balancers that %s has from outside this component: %s", group, old, strings.Join(attachments, ", "))
}

// KeepsInstances warns of an old group that adds to the peak of the rolls after it.
func KeepsInstances(g cloud.Group, cause error) string {
	return fmt.Sprintf("%s keeps its instances until the end of this update: %v", g.Name, cause)
}

// AfterTeardown is the way on from a teardown that has stopped.
const AfterTeardown = "Other nodes stay in its cluster, so it is drained by the `drain` settings that it last had. " +
	"Fix the above and run the command again. To change those settings, or to keep the group, put the component back and run `pulumi up`."

// SpansAnUpgrade warns of a drain that cannot wait for the rest of the program.
const SpansAnUpgrade = "This roll spans an upgrade of eksroll, so pods move before the resources that depend on the group are updated. " +
	"If one of those is a PodDisruptionBudget that blocks the roll, relax it with kubectl as well."

// JoinChecks follows the word "check", for self-managed instances that are in service and no nodes.
const JoinChecks = "that the node role has an access entry or an aws-auth mapping, that the user data suits the image and names this cluster, " +
	"and that the security groups let the nodes reach its endpoint"

// StillSuspended warns of a group that AWS would take instances from, with their pods.
func StillSuspended(g cloud.Group) string {
	return fmt.Sprintf("Some instances of %s fail their load balancer's health check, so its process ReplaceUnhealthy stays suspended. "+
		"Resume it once they pass.", g.Name)
}

// StillUneven warns of a group whose zones AWS would even out with no drain.
func StillUneven(g cloud.Group) string {
	return "The zones of " + g.Name + " are uneven, and Auto Scaling would end a node with its pods on it to even them out. " +
		"So its process AZRebalance stays suspended. The next roll gives you an even group."
}

// NoCopy is the way on from a revert that can make no exact copy.
func NoCopy(why string) string {
	return "A revert makes a copy of the old group, but " + why + ". To go onto new nodes instead, change `rotation`."
}
