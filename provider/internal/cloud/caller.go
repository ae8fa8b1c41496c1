package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// CallerAccount is the id of the account that the identity acts in. To ask needs no permission.
func (a *Account) CallerAccount(ctx context.Context) (string, error) {
	out, err := a.sts(a.Region()).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", explain(err, "sts:GetCallerIdentity", "the AWS identity")
	}
	return aws.ToString(out.Account), nil
}
