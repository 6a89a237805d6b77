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
	if own, found := r.rehearsedSchema(id); found {
		return own, nil
	}
	optionPrefix := "source."
	if r.rehearsing {
		optionPrefix = ""
	}
	var schema sr.Schema
	unreadable, err := r.insist(func(client *sr.Client) (err error) {
		schema, err = client.SchemaByID(ctx, id)
		return err
	})
	if unreadable != nil {
		return "", unreadable
	}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil && (schema.Type != sr.TypeAvro || len(schema.References) > 0):
		return "", fmt.Errorf("its schema %d is not Avro, or refers to others, and Tailrace reads only Avro schemas that are whole", id)
	case err == nil:
		return schema.Schema, nil
	case !answered:
		return "", r.explainSilence(err)
	// A registry gives a missing schema a code of its own, such as 40403. Without one it is the path that is missing.
	case answer.StatusCode == http.StatusNotFound && answer.ErrorCode <= http.StatusNotFound:
		return "", change.Configf("there is no schema registry at %s, which answers 404: check %sschema.registry.url", r.url, optionPrefix)
	case answer.StatusCode == http.StatusNotFound:
		return "", fmt.Errorf("the schema registry at %s does not have its schema %d: check %sschema.registry.url", r.url, id, optionPrefix)
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return "", change.Configf("the schema registry at %s answers %d: give an account that may read with --with %sbasic.auth.user.info", r.url, answer.StatusCode, optionPrefix)
	}
	return "", change.Transientf("the schema registry at %s answers %d for schema %d: check that it is well", r.url, answer.StatusCode, id)
}
