package replace

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Rollback is a rollback that has to come before anything is created. No Drain can do it: those run after the new group is made.
type Rollback struct {
	// From is the attempt that is left, and To the group that the roll began with.
	From, To cloud.Group
	// Waves is the plan of the roll, if it has one.
	Waves *lineage.Waves
	// Inexact says why no copy of To can be made, if none can. The run then ends with the rollback, as it does under drain.abort.
	Inexact string
	Aborts  bool
	// Keeps is true when keep-old has made To the component's group again. No copy is made then.
	Keeps bool
}

// EndsRun reports whether no group is made after the rollback.
func (w *Rollback) EndsRun() bool { return w != nil && (w.Aborts || w.Inexact != "") }

// rollback is for a revert, for keep-old, and for an abort that finds no new group fit for a Drain.
func (d decision) rollback(action Action, undoesEdit bool) *Rollback {
	original, rolling := d.rollingFrom()
	attempts := d.Family.Besides(original.GroupRef).ByAge()
	wanted := action.Replaces() && !d.Skip && (undoesEdit || d.Settings.Abort)
	inOneCluster := original.Cluster == d.Cluster() && len(attempts.In(d.Cluster())) == len(attempts)
	keeps := action == Keep && !d.Skip && !rolling && original.Tags[lineage.SuccessorTag] != ""
	if !keeps && (!rolling || !wanted) || len(attempts) == 0 || !inOneCluster {
		return nil
	}
	way := &Rollback{From: attempts[len(attempts)-1], To: original, Waves: d.wavesUnderWay(), Keeps: keeps}
	if keeps {
		return way
	}
	way.Aborts = d.Settings.Abort
	if d.live != nil {
		way.From = *d.live
	}
	cluster := d.Facts.ClusterVersion
	otherVersion := cluster != "" && original.Version != "" && original.Version != cluster
	if undoesEdit && otherVersion && original.AMIType != customAMI {
		way.Inexact = fmt.Sprintf("%s runs Kubernetes %s, and EKS now makes only groups of the cluster's %s",
			original.Name, original.Version, cluster)
	}
	return way
}
