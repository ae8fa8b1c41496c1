package replace

import (
	"testing"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestATaintThatOutlastsItsRollIsLiftedByALaterRun(t *testing.T) {
	kept := generation("old")
	attempt := successorOf(kept, ekstypes.NodegroupStatusActive)
	assert.False(t, Decide(stack(t, `{}`, kept, kept, kept)).Reopens)

	kept.TaintKeys, attempt.TaintKeys = []string{snapshot.RetiringTaint}, []string{snapshot.RetiringTaint}

	assert.True(t, Decide(stack(t, `{}`, kept, kept, kept)).Reopens)
	assert.False(t, Decide(stack(t, al2023, attempt, attempt, kept, attempt)).Reopens, "an attempt that was rolled back stays closed")
}
