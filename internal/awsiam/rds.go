package awsiam

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// The parameters of a database's URL.
const (
	AuthParameter   = "auth"
	RegionParameter = "aws-region"
)

// RDSFix is for a token that a database refuses.
const RDSFix = "let the AWS identity rds-db:connect as that user; the URL must name the instance's own endpoint"

// RDS makes the tokens that stand for a database's password.
type RDS struct {
	identity Identity
	region   string
}

// ParseRDS returns nil unless a URL's parameters have auth=aws-iam.
func ParseRDS(parameters url.Values) (*RDS, error) {
	switch region := parameters.Get(RegionParameter); {
	case !parameters.Has(AuthParameter) && region == "":
		return nil, nil
	case parameters.Get(AuthParameter) != "aws-iam":
		return nil, errors.New("the URL's auth and aws-region are for RDS IAM: write auth=aws-iam, or leave both out")
	case region != "" && !IsRegion(region):
		return nil, errors.New("the URL's aws-region is not a region: write one such as eu-west-1")
	default:
		return &RDS{region: region}, nil
	}
}

// Token returns one that opens connections to host:port for 15 minutes.
func (r *RDS) Token(ctx context.Context, address, user string) (string, error) {
	host, _, _ := net.SplitHostPort(address)
	region := cmp.Or(r.region, Region(host))
	if region == "" {
		return "", change.Configf("sign in to AWS: the name %s has no region in it: add aws-region=REGION to the URL, or set AWS_REGION", host)
	}
	keys, err := r.identity.Keys(ctx)
	if err != nil {
		return "", err
	}
	return sign(keys, region, address, user, time.Now()), nil
}

// sign presigns a request with Signature Version 4. The bucket library presigns only for S3.
func sign(keys Keys, region, address, user string, now time.Time) string {
	const algorithm = "AWS4-HMAC-SHA256"
	stamp := now.UTC().Format("20060102T150405Z")
	scope := []string{stamp[:8], region, "rds-db", "aws4_request"}
	parameters := url.Values{
		"Action": {"connect"}, "DBUser": {user}, "X-Amz-Algorithm": {algorithm}, "X-Amz-Date": {stamp}, "X-Amz-Expires": {"900"},
		"X-Amz-Credential": {keys.AccessKeyID + "/" + strings.Join(scope, "/")}, "X-Amz-SignedHeaders": {"host"},
	}
	if keys.SessionToken != "" {
		parameters.Set("X-Amz-Security-Token", keys.SessionToken)
	}
	query := strings.ReplaceAll(parameters.Encode(), "+", "%20")
	request := fmt.Appendf(nil, "GET\n/\n%s\nhost:%s\n\nhost\n%x", query, address, sha256.Sum256(nil))
	signature := []byte("AWS4" + keys.SecretAccessKey)
	for _, part := range append(scope, fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, strings.Join(scope, "/"), sha256.Sum256(request))) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	return address + "/?" + query + "&X-Amz-Signature=" + hex.EncodeToString(signature)
}
