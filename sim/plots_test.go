package sim

import (
	"strings"
	"testing"
)

// Each of these plots finds the moment at which its protection counts.
func TestPlots(t *testing.T) {
	for _, row := range []struct {
		shows    string
		seed     uint64
		features string
	}{
		{"a primary's replicas move from under a stack that waits for the lock", 84, "second-stack,single,primary,lb-local-single"},
		{"a pod whose Pending sibling has taken the only new node goes without its surge", 1, "one-node,surge,one-per-node,roll"},
		{"no instance ends while another roll moves a pod that tolerates the cordon", 9, "two-groups,waves,tolerates-cordon,roll"},
		{"a group that is removed after its rollback, in an upgrade, is torn down", 7811, "upgrade,remove,revert,abort-request"},
		{"a pod that lands on another roll's drained node moves again", 18,
			"two-groups,waves,tolerates-cordon,lb-bound-node-port,elb-denied,roll,shrink,hooks"},
		{"a kept group's size can be put back", 9483, "two-groups,canary,wide-step,grow-and-back,keep-old,abort"},
		{"a primary's replicas move off a removed group", 90, "primary,roll,remove,abort,alarm"},
		{"a stop that cuts an eviction off does not undo its surge", 125, "refuses-surge,lb-local-single"},
		{"a wave's own cordons do not stop a roll with no spare node", 220, "no-spare,pace,helpers,leaders,lb-ip-single"},
		{"an old instance that is still joining is waited for", 380, "one-node,self-managed,waves,volumes,webhook,roll,retire,alarm,reclaim"},
		{"a successor that was born empty takes the size that the stop advises", 429, "roll,retire,kill"},
		{"a failed attempt's size does not outlast the edit that gave it", 299, "roll,grow-and-back,no-capacity"},
		{"a Service's own load balancer is not taken for the group's", 1443, "lb-local,lb-host-port"},
		{"a wave goes on when a host port has moved to another group", 1976, "two-groups,waves,members,lb-host-port"},
		{"a flapping pod's replacement on an old node is on trial too", 1993, "no-spare,flapping-before"},
		{"an operator's pods keep their floor on the way back from a shrink", 2252, "more-nodes,soak,full-budget,one-per-node,leaders,never-restarts,roll,retire,abort-request"},
		{"a drained attempt ends before a host port has moved", 2123, "waves,bad-image,lb-host-port,new-role,lower-min"},
		{"a load balancer whose pods run elsewhere does not stop a roll", 20320, "chain,lb-host-port"},
		{"a size that a killed run had raised can be put back", 1115, "bad-image,roll,grow-and-back,kill"},
		{"a surplus instance that is reclaimed as its shrink ends does not come back", 2339, "retire,reclaim"},
		{"a second soak knows which pods restarted on the old nodes", 3089, "self-managed,soak,flapping-before,revert,kill"},
		{"a later roll knows which workloads were crashing already", 2948,
			"chain,self-managed,pace,gate,critical,one-per-node,slow-shutdown,flapping-before,bad-image,roll,revert"},
		{"an attempt that gave up its instances gets them back when it is tried again", 4842, "upgrade,revert,kill,load-grows,window"},
		{"a wave with no spare node gets the room of an attempt that was given up", 5049, "no-spare,pace,no-rollback,fails-probe,new-role,lower-min"},
		{"a target that a removed group has cut off is moved for its sibling", 5692, "more-nodes,lb-local,lb-ip,roll,remove,ctrl-c"},
		{"a later roll of a chain keeps the floors of an earlier one", 5596, "chain,half-broken-daemon,fails-late,roll,load-grows"},
		{"a Service's own targets say nothing of the group's load balancer", 6478, "chain,stuck-job,jobs,lb-local,lb-host-port"},
		{"a surge is not undone onto an instance that its load balancer has dropped", 161, "surge,lb-host-port,roll,ctrl-c"},
		{"an attempt's log shipper gets its grace period before a revert", 372, "second-stack,self-managed,log-shipper,sick-image,revert"},
		{"no instance ends while a pod that tolerates the cordon may land on it", 1400, "self-managed,no-spare,pace,budget,tolerates-cordon,pinned,lb-ip"},
		{"a lower size outlasts keep-old", 117, "zero-budget,roll,shrink,keep-old"},
		{"afterRoll comes for a roll that a removal has drained", 339, "hooks,remove,third-image,window"},
		{"afterRoll comes for a Ctrl-C between two stages", 9724, "lagging-watches,hooks,members,roll,ctrl-c"},
		{"afterRoll comes after the last of a teardown's Drains", 6121, "second-stack,hooks,roll,destroy,window"},
		{"a replica that a rollback left Pending may take the new node", 2808, "one-node,budget,one-per-node,fails-probe"},
		{"a kept group is rid of the marks of its shrink", 3127, "primary,tolerates-cordon,jobs,upgrade,shrink,keep-old,never-join,window"},
		{"a lower size outlasts keep-old when only the newer Drain is left", 4564, "two-groups,gate,single,daemon,roll,shrink,keep-old,kill,abort-request"},
		{"a rollback finishes a surge whose replacement is on a node that stays", 8890,
			"many-nodes,canary,tolerates-cordon,helpers,host-data,lb-local-single,shrink,max-and-back,abort-request"},
		{"a destroy knows a self-managed group that lacks the cluster's tag", 7737, "chain,self-managed,pinned,destroy"},
		{"so does one that is interrupted", 8890,
			"many-nodes,canary,tolerates-cordon,helpers,host-data,lb-local-single,shrink,max-and-back,ctrl-c,abort-request"},
		{"no roll moves a pod past the hooks of another", 2191, "hooks,lb-host-port,roll,max-and-back,remove,window"},
		{"a size that was lowered in waves outlasts keep-old", 819, "two-groups,waves,full-budget,roll,shrink,keep-old,ctrl-c,window"},
		{"a group that is removed in mid-roll, after an upgrade, has its successor drained", 19746, "serial,critical,lb-ip-single,upgrade,remove,hold"},
		{"a teardown's second Drain leaves the marks of the first", 11472, "self-managed,members,marked-autoscaler,roll,remove,revert,abort-request"},
		{"a request that failed in a window is not repeated outside it", 10843, "no-spare,pace,jobs,pinned,roll,api-outage,window"},
		{"a replica that was Pending before an attempt may be so again after keep-old", 16283, "one-node,one-per-node,keep-old,kill"},
		{"a replica that another stack has left Pending is still owed", 13149,
			"second-stack,karpenter-nodes,pace,soak,no-rollback,volumes,webhook,jobs,autoscaler,roll,max-and-back,revert"},
		{"a kept group evens its zones out again", 13275, "primary,zero-budget,sick-image,shrink,keep-old,third-image,ctrl-c"},
		{"a pod that fails while a chain ends the old instances fails the update", 19036, "chain,fails-late,window"},
		{"a zone keeps its target until a surge shows where the next will be", 33889, "surge,lb-host-port,nlb,roll"},
		{"a rollback counts on the surged pod that it finds", 32997, "flaps,lb-local-single,keep-old"},
		{"a pod moves again that lands on a drained node of a roll with hooks", 18081, "hooks,tolerates-cordon,host-data,roll,remove"},
		{"a kept group need not run what its attempt did", 25087,
			"second-stack,more-nodes,self-managed,waves,tolerates-cordon,half-broken-daemon,helpers,bare,keep-old,kill"},
		{"with no spare node, a third group begins with an attempt's room", 26970, "no-spare,roll,new-role,window"},
		{"an attempt's size does not outlast a lower one in waves", 29941, "waves,no-rollback,bad-image,new-role,grow-and-back,lower-min,revert"},
		{"no roll moves a pod past the hooks of a self-managed group", 36049,
			"second-stack,more-nodes,self-managed,no-rollback,hooks,no-surge,primary,zero-budget,lb-local-single,roll,remove,alarm,load-grows"},
		{"a pod that tolerates the cordon waits for the node that is on its way", 39491,
			"min-size,serial,no-spare,pace,tolerates-cordon,leaders,revert,load-grows,refresh"},
		{"a soak bears the move of a pod that came to an old node late", 26167, "pace,soak,critical,tolerates-cordon,autoscaler,roll,remove,alarm,reclaim"},
		{"a destroy after an upgrade's rollback ends, one step at a time too", 43521, "serial,fails-probe,upgrade,destroy"},
		{"a retry in waves, zone by zone, is checked before it has a group", 44205, "self-managed,waves,by-zone,canary,no-capacity"},
		{"an attempt's node in another zone does not keep the only slot", 49046, "waves,by-zone,canary,roll,max-and-back,third-image"},
		{"a shrink counts on the surged pod that a killed removal has left", 50186,
			"stateful,primary,crashing-before,pinned,lb-local-single,elb-denied,shrink,remove,kill"},
		{"and needs no surge of its own beside that one", 50186, "surge,primary,lb-local-single,elb-denied,shrink,remove,kill"},
		{"an interrupted shrink does not keep its group from launching", 50443, "retire,ctrl-c,no-capacity,load-grows"},
		{"AWS does not even out the zones that a rollback has left uneven", 39913, "more-nodes,waves,roll,shrink,keep-old,no-capacity"},
		{"a shrink keeps its drained node if an autoscaler ends the other", 51397, "soak,autoscaler,bare,roll,retire,hook-refuses"},
		{"with no spare node, a load balancer's last target waits for a new one", 63141, "two-groups,self-managed,no-spare,pace,hooks,lb-bound-node-port,ctrl-c"},
		{"two rolls with no spare node do not count on each other's room", 370, "two-groups,self-managed,lagging-watches,critical,members,no-spare,lb-bound-node-port,pace"},
		{"an empty group is kept, if its successor is empty too", 110, "self-managed,autoscaler,keep-old,no-spare,two-groups"},
		{"a size that came with a killed roll can be put back", 66756, "roll,grow-and-back,kill,window"},
		{"the update after waves notes no resize", 55866, "min-size,waves,roll,upgrade"},
		{"a rollback stops rather than undo a surge that a load balancer sends to", 56272,
			"second-stack,self-managed,waves,surge,single,lb-ip-single,lb-local,lb-local-single,elb-denied,roll,hold,alarm"},
		{"a rollback that has begun ends though an autoscaler has emptied the old group", 56413,
			"more-nodes,single,stateful,pinned,marked-autoscaler,bare,roll,retire,keep-old"},
		{"a destroy calls the hooks after a roll has paused in an upgrade", 68170, "chain,more-nodes,by-zone,hooks,members,roll,upgrade,destroy,window"},
		{"a shrink ends at its minimum, though an autoscaler has gone below that", 76849, "many-nodes,min-size,autoscaler,shrink"},
		{"the last load balancer target stays while the pods of a shrink cannot move", 73335, "pace,lb-cluster,retire,remove"},
		{"the old Drain holds the new nodes to no more than an early drain did", 78391, "waves,half-broken-daemon,lb-host-port"},
		{"a surge is not undone while its replacement's node drains from a load balancer", 84146, "karpenter-nodes,surge,critical,lb-host-port,roll,shrink,abort,kill"},
		{"a pool keeps its floor in a run that begins while a member has no pod", 90320,
			"pace,single,members,fails-probe,lb-ip-gated,elb-denied,roll,remove,abort-request"},
		{"a pod that tolerates the cordon waits for another stack's nodes to end", 90681, "second-stack,many-nodes,self-managed,recreate,wide-step,tolerates-cordon"},
		{"a rollback reopens a group that can launch no instance until then", 86189,
			"one-node,min-size,self-managed,no-spare,no-rollback,budget,volumes,jobs,bad-image,lb-local,roll,grow-and-back,retire,keep-old,kill"},
	} {
		t.Run(row.shows, func(t *testing.T) {
			faults, _ := Plot{row.seed, strings.Split(row.features, ",")}.Play(t)
			for _, fault := range faults {
				t.Error("\n" + fault.Story)
			}
		})
	}
}
