package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func (w *world) inZones(zones map[string]string) {
	for node, zone := range zones {
		w.editNode(node, func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = zone })
	}
}

func TestAZoneIsFinishedBeforeTheNextBegins(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.ByZone, w.roll.MaxUnavailable = true, 3
	w.inZones(map[string]string{"old-0": "a", "old-1": "b", "old-2": "a"})
	for _, node := range []string{"old-0", "old-1", "old-2"} {
		w.add(web.named("on-"+node), node)
	}

	_, moves := w.run()
	require.Equal(t, []string{"evict on-old-0-0", "evict on-old-2-0"}, moves)
	w.replace("on-old-0-0", ready)
	w.replace("on-old-2-0", unready)
	_, moves = w.run()
	require.Empty(t, moves)
	w.editPod("on-old-2-0", ready)
	_, moves = w.run()
	assert.Equal(t, []string{"evict on-old-1-0"}, moves)
}

func TestWavesKeepToAZoneWhoseDrainedNodesAreGone(t *testing.T) {
	w := inWaves()
	w.roll.ByZone = true
	w.inZones(map[string]string{"old-0": "a", "old-1": "b", "old-2": "a", "new-0": "a"})
	w.firstWave(t)
	w.terminate("old-0")
	w.addNode("new-1", "new")
	w.inZones(map[string]string{"new-1": "b"})
	w.roll.New.Desired, w.memory = 2, NewMemory()

	_, moves := w.run()

	assert.Equal(t, []string{"evict web-2"}, moves)
}
