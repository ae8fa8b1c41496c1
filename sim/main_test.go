//go:debug randseednop=0

package sim

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil // one of them sleeps by the real clock
	runtime.GOMAXPROCS(1)           // so that a seed replays
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}
