package folder

import (
	"cmp"
	"context"
	"errors"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tailrace-cdc/tailrace/internal/awsiam"
)

// bucketKeys are the process's. One that has never had any goes unsigned, as a public bucket allows. The library's own chain
// would also do so whenever a role's keys cannot be renewed, and the store's refusal would then stop the feed.
type bucketKeys struct {
	identity awsiam.Identity
	// found is guarded by the library's lock.
	found bool
}

func (k *bucketKeys) RetrieveWithCredContext(request *credentials.CredContext) (credentials.Value, error) {
	keys, err := k.identity.Keys(cmp.Or(request.Context, context.Background()))
	switch {
	case err == nil:
		k.found = true
		return keys, nil
	case k.found: // Its cause may be a missing file, which must not be taken for a missing object.
		return keys, errors.New(err.Error())
	}
	return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
}

func (k *bucketKeys) Retrieve() (credentials.Value, error) {
	return k.RetrieveWithCredContext(new(credentials.CredContext))
}

// IsExpired leaves it to the identity how long keys are kept.
func (*bucketKeys) IsExpired() bool { return true }
