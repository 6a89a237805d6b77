// Package awsiam signs in to Amazon's databases and brokers as the identity that the process has.
package awsiam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tailrace-cdc/tailrace/change"
)

// Keys are an access key, its secret, and a session's token if they are temporary.
type Keys = credentials.Value

// Identity finds keys where Amazon's own tools do. Its zero value is the process's own identity.
type Identity struct {
	// Profile names one in the shared credentials file, and rules out the other places.
	Profile string
	// Role, unless it is empty, is assumed with the keys that are found.
	Role, SessionName, ExternalID, STSRegion string

	mu sync.Mutex
	// temporary is kept until it is about to expire. Other keys are read again each time, since they may be rotated.
	temporary Keys
	source    credentials.Provider
}

// Keys returns keys that are good now. A failure is transient, for a feed that has had keys before.
func (id *Identity) Keys(ctx context.Context) (Keys, error) {
	id.mu.Lock()
	defer id.mu.Unlock()
	if !id.temporary.Expiration.IsZero() && !id.source.IsExpired() {
		return id.temporary, nil
	}
	request := &credentials.CredContext{Client: http.DefaultClient, Context: ctx}
	source, keys, err := id.find(request)
	if err == nil && id.Role != "" {
		source = id.assume(keys)
		if keys, err = source.RetrieveWithCredContext(request); err != nil {
			err = fmt.Errorf("assume the role %s: %w: let this identity call sts:AssumeRole on it", id.Role, err)
		}
	}
	if err != nil {
		return Keys{}, change.TransientConfigf("sign in to AWS: %w", err)
	}
	id.source, id.temporary = source, keys
	return keys, nil
}

func (id *Identity) find(request *credentials.CredContext) (credentials.Provider, Keys, error) {
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	fix := "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine or pod a role"
	hasRole := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != ""
	switch {
	case id.Profile != "":
		sources, fix = []credentials.Provider{&credentials.FileAWSCredentials{Profile: id.Profile}}, "put the profile "+id.Profile+" in ~/.aws/credentials"
	// The library does not heed this variable.
	case hasRole || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		sources = append(sources, &credentials.IAM{})
	}
	var last error
	for _, source := range sources {
		keys, err := source.RetrieveWithCredContext(request)
		if last = err; err == nil && keys.AccessKeyID != "" && keys.SecretAccessKey != "" {
			return source, keys, nil
		}
	}
	return nil, Keys{}, fmt.Errorf("found no keys (%w): %s", cmp.Or(last, errors.New("none is set")), fix)
}

func (id *Identity) assume(keys Keys) credentials.Provider {
	region := cmp.Or(id.STSRegion, os.Getenv("AWS_REGION"), "us-east-1")
	endpoint := "https://sts." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		endpoint += ".cn"
	}
	return &credentials.STSAssumeRole{STSEndpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), endpoint), Options: credentials.STSAssumeRoleOptions{
		AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		Location: region, RoleARN: id.Role, RoleSessionName: cmp.Or(id.SessionName, "tailrace"), ExternalID: id.ExternalID,
	}}
}

const regionForm = `[a-z]{2,4}(?:-[a-z]+)+-\d+`

var (
	region       = regexp.MustCompile(`^` + regionForm + `$`)
	regionInHost = regexp.MustCompile(`\.(` + regionForm + `)\.(?:rds\.|vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)\.?$`)
)

// IsRegion reports whether a name has a region's form, and so is safe in a host's name.
func IsRegion(name string) bool { return region.MatchString(name) }

// Region returns the region in an endpoint's name, or else the environment's, which may be "".
func Region(host string) string {
	if found := regionInHost.FindStringSubmatch(strings.ToLower(host)); found != nil {
		return found[1]
	}
	return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}
