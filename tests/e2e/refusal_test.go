package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestAnAccountThatLacksVCPUsIsToldBeforeAGroupIsCreated(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.AWS.SetVCPUQuota(10)

	s.migrate("instanceTypes", []string{"m7g.large"}).Preview().Fails("instanceTypes: m7g.large is arm64")
	s.migrate("instanceTypes", []string{"m5.large"}).Up().Fails("has room for 2 more nodes", "drain.maxExtraNodes: 2", "Nothing was created")
	require.Equal(t, []string{s.first}, s.GroupNames())

	s.edit("drain.maxExtraNodes", 2).Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}
