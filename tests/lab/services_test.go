package lab_test

import (
	"encoding/base64"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func TestTheSDKUnderstandsTheSmallerServices(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	ctx, config := t.Context(), awsConfig(l.AWS.URL, awssim.Admin)

	id := l.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{}, awssim.TemplateVersion{UserData: "#!/bin/sh", HopLimit: 2})
	templates, err := ec2.NewFromConfig(config).DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &id, Versions: []string{"$Latest"},
	})
	require.NoError(t, err)
	latest := templates.LaunchTemplateVersions[0].LaunchTemplateData
	require.Equal(t, base64.StdEncoding.EncodeToString([]byte("#!/bin/sh")), *latest.UserData)
	require.EqualValues(t, 2, *latest.MetadataOptions.HttpPutResponseHopLimit)

	l.AWS.SetParameter("/image", "ami-1")
	parameter, err := ssm.NewFromConfig(config).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/image")})
	require.NoError(t, err)
	require.Equal(t, "ami-1", *parameter.Parameter.Value)
	_, err = ssm.NewFromConfig(config).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/other")})
	require.ErrorAs(t, err, new(*ssmtypes.ParameterNotFound))

	quota, err := servicequotas.NewFromConfig(config).GetServiceQuota(ctx, &servicequotas.GetServiceQuotaInput{
		ServiceCode: new("eks"), QuotaCode: new("L-6D54EA21"),
	})
	require.NoError(t, err)
	require.EqualValues(t, 30, *quota.Quota.Value)

	require.NoError(t, createGroup(t, l, "workers", 1))
	scaling := autoscaling.NewFromConfig(config)
	tags := []asgtypes.Tag{{ResourceId: new(l.Group().AutoScalingGroup()), Key: new("team"), Value: new("shop")}}
	_, err = scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags})
	require.NoError(t, err)
	described, err := scaling.DescribeTags(ctx, &autoscaling.DescribeTagsInput{Filters: []asgtypes.Filter{{Name: new("key"), Values: []string{"team"}}}})
	require.NoError(t, err)
	require.Equal(t, "shop", *described.Tags[0].Value)
	_, err = scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: tags})
	require.NoError(t, err)
	require.NotContains(t, l.Group().ASGTags, "team")
}
