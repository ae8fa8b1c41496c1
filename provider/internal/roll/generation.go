package roll

import (
	"fmt"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Generation is one group, with the settings of the run that last declared it.
// As JSON it is the Drain's inputs, so its field names are part of the state format.
type Generation struct {
	ARN      string   `json:"groupArn"`
	Owner    string   `json:"owner"`
	Access   Access   `json:"access"`
	Settings Settings `json:"settings"`
	// Retained is true when Pulumi will forget the group instead of deleting it.
	Retained             bool                  `json:"retained,omitempty"`
	AutoScalingGroupTags map[string]string     `json:"autoScalingGroupTags,omitempty"`
	Predecessors         []lineage.Predecessor `json:"predecessors,omitempty"`
}

// Settings are the `drain` input and the pace.
type Settings struct {
	drain.Options
	Timeout time.Duration `json:"timeout,omitempty"`
	Skip    bool          `json:"skip,omitempty"`
}

// Record is what a generation's arrival leaves for its retirement.
type Record struct {
	ClusterID string `json:"clusterId,omitempty"`
	// Tagged is true when the group had the owner's tag, as an adopted one has not.
	Tagged bool `json:"tagged,omitempty"`
	// Marked is true when drain.skip ended a roll, and so left its marks on this group's nodes.
	Marked bool `json:"marked,omitempty"`
}

// AbandonedWarning tells the user about a group that is theirs to delete.
func AbandonedWarning(g cloud.Group) string {
	return fmt.Sprintf("node group %s is drained but still running, and Pulumi will not delete it. To delete it: "+
		"aws eks delete-nodegroup --region %s --cluster-name %s --nodegroup-name %s", g.Name, g.Cluster.Region, g.Cluster.Name, g.Name)
}
