package provider

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

func TestADeadlineNamesTheGroupsThatStand(t *testing.T) {
	const arn = "arn:aws:eks:us-west-2:123456789012:nodegroup/lab/workers/1"
	for _, c := range []struct {
		cause error
		older int
		says  string
	}{
		{report.ErrTimeout, 0, "drain.timeout has passed before eksroll had finished with node group workers, which is running"},
		{context.Canceled, 0, "interrupted before eksroll had finished with node group workers, which is running"},
		{report.ErrTimeout, 1, "Both groups are still running"},
		{report.ErrTimeout, 2, "All 3 groups are still running"},
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(c.cause)
		assert.ErrorContains(t, explainDeadline(ctx, ctx.Err(), arn, c.older), c.says)
	}
}
