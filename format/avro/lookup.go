package avro

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/change"
)

// SchemaByID returns the schema of a message that is being read. An error that is neither transient nor one of the
// configuration is about that message.
func (r *Registry) SchemaByID(ctx context.Context, id int) (string, error) {
	var schema sr.Schema
	var err error
	if unread := r.insist(func() error { schema, err = r.client.Load().SchemaByID(ctx, id); return err }); unread != nil {
		return "", unread
	}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil && (schema.Type != sr.TypeAvro || len(schema.References) > 0):
		return "", fmt.Errorf("its schema %d is not Avro, or refers to others, and Tailrace reads only Avro schemas that are whole", id)
	case err == nil:
		return schema.Schema, nil
	case !answered:
		return "", r.explainSilence(err)
	case answer.StatusCode == http.StatusNotFound:
		return "", fmt.Errorf("the schema registry at %s does not have its schema %d: check source.schema.registry.url", r.url, id)
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return "", change.Configf("the schema registry at %s answers %d: give an account that may read with --with source.basic.auth.user.info", r.url, answer.StatusCode)
	}
	return "", change.Transientf("the schema registry at %s answers %d for schema %d: check that it is well", r.url, answer.StatusCode, id)
}
