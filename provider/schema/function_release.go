package schema

import (
	"context"
	"slices"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// GetRecommendedRelease is the function eksroll:index:getRecommendedRelease.
type GetRecommendedRelease struct{}

// Annotate describes the function.
func (f *GetRecommendedRelease) Annotate(a infer.Annotator) {
	a.Describe(&f, "The AMI release that AWS recommends today, from its public SSM parameters, or an earlier one by `minAge`, `asOf` or `exclude`. "+
		"Pass the result as `releaseVersion`, and each new release rolls the group. "+
		"Pulumi shows a function neither the AWS provider nor its settings, so the identity comes from the arguments, or else from the environment.")
}

// GetRecommendedReleaseArgs are the function's arguments.
type GetRecommendedReleaseArgs struct {
	AmiType           string   `pulumi:"amiType"`
	KubernetesVersion string   `pulumi:"kubernetesVersion"`
	MinAge            string   `pulumi:"minAge,optional"`
	AsOf              string   `pulumi:"asOf,optional"`
	Exclude           []string `pulumi:"exclude,optional"`
	Region            string   `pulumi:"region,optional"`
	Profile           string   `pulumi:"profile,optional"`
	RoleArn           string   `pulumi:"roleArn,optional"`
	ExternalID        string   `pulumi:"externalId,optional"`
}

// Annotate describes the arguments.
func (r *GetRecommendedReleaseArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.AmiType, "The group's `amiType`, such as `AL2023_x86_64_STANDARD`.")
	a.Describe(&r.KubernetesVersion, "The cluster's version, such as `1.32`.")
	a.Describe(&r.MinAge, "Take the newest release that has been out this long, such as `7d` or `36h`. "+
		"The result still changes whenever a release comes of age. Default: none.")
	a.Describe(&r.AsOf, "Take the newest release that was published by the end of this day in UTC, such as `2025-06-30`, or by this RFC 3339 time. "+
		"A past date holds the result still through a paused roll, unless AWS withdraws that release. With `minAge`, both must hold. Default: none.")
	a.Describe(&r.Exclude, "Releases to pass over, such as one that was rolled back. Write each as `releaseVersion` gives it. Default: none.")
	a.Describe(&r.Region, "The region to ask; AMI ids differ between regions. Default: `AWS_REGION`, or the profile's region.")
	a.Describe(&r.Profile, "The profile of the shared AWS configuration to use. Default: the environment's credentials.")
	a.Describe(&r.RoleArn, "A role to assume first. Default: none.")
	a.Describe(&r.ExternalID, "The external id that the role asks for. Default: none.")
}

// GetRecommendedReleaseResult is what the function returns.
type GetRecommendedReleaseResult struct {
	ReleaseVersion string `pulumi:"releaseVersion"`
	ImageID        string `pulumi:"imageId"`
}

// Annotate describes the result.
func (r *GetRecommendedReleaseResult) Annotate(a infer.Annotator) {
	a.Describe(&r.ReleaseVersion, "The value for a group's `releaseVersion`.")
	a.Describe(&r.ImageID, "The AMI's id, for a launch template's `imageId`.")
}

// Invoke looks the release up.
func (*GetRecommendedRelease) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetRecommendedReleaseArgs],
) (res infer.FunctionResponse[GetRecommendedReleaseResult], err error) {
	args, now := req.Input, time.Now()
	cutoff, err := ami.Cutoff(args.MinAge, args.AsOf, now)
	if err != nil {
		return res, err
	}
	if err := ami.CheckExclusions(args.AmiType, args.Exclude); err != nil {
		return res, err
	}
	identity := cloud.Identity{Region: args.Region, Profile: args.Profile}
	if args.RoleArn != "" {
		identity.AssumeRoles = []cloud.Role{{RoleARN: args.RoleArn, ExternalID: args.ExternalID}}
	}
	account, err := cloud.Open(ctx, identity)
	if err != nil {
		return res, err
	}
	release, err := ami.Recommended(ctx, account.Parameter, args.AmiType, args.KubernetesVersion)
	if err == nil && (args.MinAge != "" || args.AsOf != "" || slices.Contains(args.Exclude, release.Version)) {
		release, err = ami.PublishedBy(ctx, account, args.AmiType, args.KubernetesVersion, cutoff, now, args.Exclude...)
	}
	res.Output = GetRecommendedReleaseResult{ReleaseVersion: release.Version, ImageID: release.ImageID}
	return res, err
}
