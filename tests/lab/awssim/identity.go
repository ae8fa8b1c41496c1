package awssim

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	authenticationv1 "k8s.io/api/authentication/v1"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	tokenLifetime = 15 * time.Minute
	clusterHeader = "x-k8s-aws-id"
)

// An Identity is an IAM user or role. To Kubernetes it is the user Name, who has no rights until a
// test grants some.
type Identity struct {
	Name, ARN            string
	AccessKey, SecretKey string
}

// Admin is the identity of the lab's ambient credentials, and a cluster admin.
var Admin = newIdentity("user", "admin")

func newIdentity(kind, name string) Identity {
	digest := sha256.Sum256([]byte(kind + name))
	return Identity{
		Name: name, ARN: fmt.Sprintf("arn:aws:iam::%s:%s/%s", Account, kind, name),
		AccessKey: fmt.Sprintf("LAB%X", digest[:8]), SecretKey: fmt.Sprintf("secret%x", digest[8:24]),
	}
}

// AddUser makes an IAM user, and an AWS profile of the same name that holds its keys.
func (a *AWS) AddUser(name string) Identity {
	user := newIdentity("user", name)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.identities[user.AccessKey] = user
	var profiles []byte
	for _, id := range a.identities {
		profiles = fmt.Appendf(profiles, "[profile %s]\naws_access_key_id = %s\naws_secret_access_key = %s\n", id.Name, id.AccessKey, id.SecretKey)
	}
	if err := os.WriteFile(a.configFile, profiles, 0o600); err != nil {
		a.report(err)
	}
	return user
}

// AddRole makes an IAM role that anyone may assume.
func (a *AWS) AddRole(name string) Identity {
	role := newIdentity("role", name)
	a.locked(func() { a.identities[role.AccessKey] = role })
	return role
}

// ExpireTokens ends every Kubernetes token signed so far.
func (a *AWS) ExpireTokens() {
	// Tokens are dated to the second, so only at its turn can old be told from new.
	turn := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(turn))
	a.locked(func() { a.tokensNotFrom = turn })
}

// ExpireCredentials has AWS answer as it does when a session is over, until renew is called.
func (a *AWS) ExpireCredentials() (renew func()) {
	a.locked(func() { a.expired = true })
	return func() { a.locked(func() { a.expired = false }) }
}

// IsExpired reports whether token is an EKS token whose time is up.
func (a *AWS) IsExpired(token string) bool {
	_, signedAt, err := parseToken(token)
	a.mu.Lock()
	defer a.mu.Unlock()
	return err == nil && (signedAt.Before(a.tokensNotFrom) || time.Since(signedAt).Abs() > tokenLifetime)
}

// AcceptTokensForAnyEndpoint lets in tokens that were signed for a host other than AWS's STS,
// which EKS never does. Version 0.1.0 of the plugin signs for the simulator's URL.
func (a *AWS) AcceptTokensForAnyEndpoint() { a.locked(func() { a.anyTokenEndpoint = true }) }

func (a *AWS) getCallerIdentity(r *request) (any, error) {
	return result("GetCallerIdentity", text("Arn", r.caller.ARN), text("UserId", r.caller.AccessKey), text("Account", Account)), nil
}

const assumeWithWebIdentity = "sts:AssumeRoleWithWebIdentity"

func (a *AWS) assumeRole(r *request) (any, error) {
	arn := r.FormValue("RoleArn")
	for _, role := range a.identities {
		if role.ARN == arn && strings.Contains(arn, ":role/") {
			return result(r.FormValue("Action"),
				element("Credentials", text("AccessKeyId", role.AccessKey), text("SecretAccessKey", role.SecretKey),
					text("SessionToken", "session-of-"+role.Name), text("Expiration", time.Now().Add(time.Hour).UTC().Format(time.RFC3339))),
				element("AssumedRoleUser", text("Arn", arn), text("AssumedRoleId", role.AccessKey))), nil
		}
	}
	return nil, refusal(http.StatusForbidden, "AccessDenied", "User: %s is not authorized to perform: sts:AssumeRole on resource: %s", r.caller.ARN, arn)
}

func (a *AWS) reviewToken(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if id, err := a.verifyToken(r.Context(), review.Spec.Token, r.PathValue("cluster")); err != nil {
		review.Status.Error = err.Error()
	} else {
		review.Status.Authenticated, review.Status.User.Username = true, id.Name
		if id == Admin {
			review.Status.User.Groups = []string{"system:masters"}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // It fails only when the client has gone.
}

var stsHost = regexp.MustCompile(`^https://sts(-fips)?(\.[a-z0-9-]+)?\.amazonaws\.com$`)

// verifyToken signs the token's request again, for this cluster, and compares the signatures.
func (a *AWS) verifyToken(ctx context.Context, token, cluster string) (Identity, error) {
	presigned, signedAt, err := parseToken(token)
	if err != nil {
		return Identity{}, err
	}
	query := presigned.Query()
	scope := strings.Split(query.Get("X-Amz-Credential"), "/")
	expires, err := strconv.Atoi(query.Get("X-Amz-Expires"))
	var anyEndpoint bool
	a.locked(func() { anyEndpoint = a.anyTokenEndpoint })
	switch origin := presigned.Scheme + "://" + presigned.Host; {
	case !anyEndpoint && !stsHost.MatchString(origin):
		return Identity{}, fmt.Errorf("unexpected host %s in the presigned URL", origin)
	case query.Get("Action") != "GetCallerIdentity", len(scope) != 5:
		return Identity{}, errors.New("not a presigned call of sts:GetCallerIdentity")
	case err != nil || expires < 0 || expires > int(tokenLifetime.Seconds()):
		return Identity{}, errors.New("X-Amz-Expires must be from 0 to 900")
	case a.IsExpired(token):
		return Identity{}, errors.New("expired")
	}
	var id Identity
	a.locked(func() { id = a.identities[scope[0]] })

	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	presigned.RawQuery = query.Encode()
	unsigned := &http.Request{Method: http.MethodGet, URL: presigned, Header: http.Header{}}
	unsigned.Header.Set(clusterHeader, cluster)
	credentials := aws.Credentials{AccessKeyID: id.AccessKey, SecretAccessKey: id.SecretKey, SessionToken: query.Get("X-Amz-Security-Token")}
	expected, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, unsigned, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", scope[2], signedAt)
	if err != nil {
		return Identity{}, err
	}
	if id.Name == "" || len(signature) != 2*sha256.Size || !strings.Contains(expected, "X-Amz-Signature="+signature) {
		return Identity{}, errors.New("the signature does not match")
	}
	return id, nil
}

func parseToken(token string) (presigned *url.URL, signedAt time.Time, err error) {
	encoded, isEKS := strings.CutPrefix(token, tokenPrefix)
	if !isEKS {
		return nil, time.Time{}, errors.New("not an EKS token")
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return nil, time.Time{}, err
	}
	if presigned, err = url.Parse(string(decoded)); err != nil {
		return nil, time.Time{}, err
	}
	signedAt, err = time.Parse("20060102T150405Z", presigned.Query().Get("X-Amz-Date"))
	return presigned, signedAt, err
}
