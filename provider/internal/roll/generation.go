package roll

import (
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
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
	// Waves is set while the group, born small, is taking over.
	Waves *lineage.Waves `json:"waves,omitempty"`
	// Attachments is set while a self-managed group is taking over.
	Attachments *Attachments `json:"attachments,omitempty"`
	// Stack is the other components, for a destroy.
	Stack lineage.Stack `json:"stack,omitzero"`
	// Resize is set when the Drain is to give the group its size.
	Resize *lineage.Resize `json:"resize,omitempty"`
}

// Access is how to reach AWS and the cluster. It holds secrets.
type Access struct {
	AWS        cloud.Identity  `json:"aws"`
	Kubernetes kube.Kubeconfig `json:"kubernetes"`
}

// Settings are the `drain` input and the pace.
type Settings struct {
	drain.Options
	Timeout time.Duration `json:"timeout,omitempty"`
	Skip    bool          `json:"skip,omitempty"`

	Gates []gate.Spec   `json:"gates,omitempty"`
	Soak  time.Duration `json:"soak,omitempty"`
	// NoRollback is drain.rollback: false.
	NoRollback bool            `json:"noRollback,omitempty"`
	Abort      bool            `json:"abort,omitempty"`
	Windows    window.Schedule `json:"windows,omitempty"`

	// MaxExtraNodes is nil if unset. It bears only on a group's birth, so a Drain gets Generation.Waves in its place.
	MaxExtraNodes *int `json:"-"`
}

// MustRollBack reports whether a roll that has come so far is to be rolled back, or to stay so.
func (s Settings) MustRollBack(p lineage.Progress) bool {
	return s.Abort || p.Back() && !s.Retry
}

// Record is what a generation's arrival leaves for its retirement.
type Record struct {
	ClusterID string `json:"clusterId,omitempty"`
	// Tagged is true when the group had the owner's tag, as an adopted one has not.
	Tagged bool `json:"tagged,omitempty"`
	// Marked is true when drain.skip ended a roll, and so left its marks on this group's nodes.
	Marked bool `json:"marked,omitempty"`
}
