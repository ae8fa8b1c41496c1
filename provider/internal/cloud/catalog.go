package cloud

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// A Parameter is an SSM parameter.
type Parameter struct {
	Name, Value string
	Modified    time.Time
}

// Parameters lists the SSM parameters directly under a path, or at any depth if recursive is set.
func (a *Account) Parameters(ctx context.Context, path string, recursive bool) ([]Parameter, error) {
	var found []Parameter
	pages := ssm.NewGetParametersByPathPaginator(ssm.NewFromConfig(a.in("", "ssm")), &ssm.GetParametersByPathInput{Path: &path, Recursive: &recursive})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ssm:GetParametersByPath", path)
		}
		for _, p := range page.Parameters {
			found = append(found, Parameter{aws.ToString(p.Name), aws.ToString(p.Value), aws.ToTime(p.LastModifiedDate)})
		}
	}
	return found, nil
}

// An Image is an AMI.
type Image struct {
	ID, Name string
	Created  time.Time
	// Deprecated is zero unless its owner has set a date, which may lie ahead.
	Deprecated time.Time
}

// AmazonImages lists Amazon's own AMIs whose name matches a pattern, in which * stands for any text.
func (a *Account) AmazonImages(ctx context.Context, pattern string) ([]Image, error) {
	return a.images(ctx, []string{"amazon"}, "name", pattern)
}

// Image describes an AMI. Expect ErrNotFound for one that was deregistered or made private.
func (a *Account) Image(ctx context.Context, id string) (Image, error) {
	images, err := a.images(ctx, nil, "image-id", id)
	if err != nil {
		return Image{}, err
	}
	if len(images) == 0 {
		return Image{}, fmt.Errorf("%s: %w", id, ErrNotFound)
	}
	return images[0], nil
}

func (a *Account) images(ctx context.Context, owners []string, filter, value string) ([]Image, error) {
	var found []Image
	pages := ec2.NewDescribeImagesPaginator(ec2.NewFromConfig(a.in("", "ec2")), &ec2.DescribeImagesInput{
		Owners: owners, Filters: []ec2types.Filter{{Name: &filter, Values: []string{value}}}, IncludeDeprecated: aws.Bool(true),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, "ec2:DescribeImages", value)
		}
		for _, image := range page.Images {
			// EC2 sends dates as text. One that is absent stays zero.
			created, _ := time.Parse(time.RFC3339, aws.ToString(image.CreationDate))
			deprecated, _ := time.Parse(time.RFC3339, aws.ToString(image.DeprecationTime))
			found = append(found, Image{aws.ToString(image.ImageId), aws.ToString(image.Name), created, deprecated})
		}
	}
	return found, nil
}
