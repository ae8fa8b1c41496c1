package sim

import "time"

// A span is the least and the most that something takes.
type span struct{ least, most time.Duration }

func seconds(least, most float64) span {
	return span{time.Duration(least * float64(time.Second)), time.Duration(most * float64(time.Second))}
}

// How long things take. AWS's times are those that its guides give, or that users' logs show.
var (
	apiLatency = seconds(0.005, 0.05)
	awsLatency = seconds(0.05, 0.4)
	// A watch delivers each change this late, in order.
	watchLag     = seconds(0.001, 0.03)
	slowWatchLag = seconds(0.001, 3)

	podStart     = seconds(10, 25)
	podStop      = seconds(1, 6)
	volumeAttach = seconds(10, 25)
	volumeDetach = seconds(5, 15)
	operatorLag  = seconds(1, 15)
	// A pod that fails late is Ready for this long, and one that flaps is so for moments between its back-offs.
	lateFailure = seconds(60, 240)
	flapUp      = seconds(5, 40)
	flapDown    = seconds(40, 300)

	instanceLaunch   = seconds(15, 35)
	nodeJoin         = seconds(30, 60)
	nodeReady        = seconds(10, 25)
	instanceShutdown = seconds(25, 60)
	// EKS's lifecycle hook holds an instance of a managed group, even an empty one.
	terminationHook = seconds(60, 120)
	rebalanceDelay  = seconds(60, 300)
	groupUpdate     = seconds(10, 40)
	groupRemoval    = seconds(120, 300)
	// EKS learns this late of a size that was set in Auto Scaling.
	sizeSync = seconds(60, 300)
)

const (
	controllerDelay = 250 * time.Millisecond
	// A node is Unknown this long after its last heartbeat, and its pods are deleted this long after the Node is.
	nodeMonitorGrace = 50 * time.Second
	podGCDelay       = 40 * time.Second
	// EKS gives a new group's nodes this long to join, and the AWS provider a self-managed group this long to launch.
	joinTimeout     = 15 * time.Minute
	capacityTimeout = 10 * time.Minute
	// The SDK gives up on a service that is silent after eight tries of 30 seconds.
	awsPatience = 4 * time.Minute
)
