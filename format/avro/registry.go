package avro

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/change"
)

// Registry is shared by a feed's encoders.
type Registry struct {
	// Renew, if it is set, gives the configuration with which a refused request is made again.
	Renew func() (RegistryConfig, error)

	// clients has one for each URL.
	clients    atomic.Pointer[[]*sr.Client]
	preferred  atomic.Int32
	lookUpOnly bool
	rehearsing bool
	// url is the first, without any password.
	url string

	mu sync.Mutex
	// ids is by the hash of a subject and a schema.
	ids map[[sha256.Size]byte]int
	// rehearsed has the schemas that a rehearsal would have registered.
	rehearsed []string
}

// maxIDs bounds the memory of a feed whose tables come and go. An id that is forgotten is asked for again.
const maxIDs = 1 << 17

// NewRegistry does not connect.
func NewRegistry(c RegistryConfig) (*Registry, error) {
	clients, first, err := c.newClients()
	if err != nil {
		return nil, err
	}
	r := &Registry{lookUpOnly: c.LookUpOnly, url: first, ids: map[[sha256.Size]byte]int{}}
	r.clients.Store(&clients)
	return r, nil
}

// AppendURL appends the address of a schema.
func (r *Registry) AppendURL(dst []byte, id int) []byte {
	return strconv.AppendInt(append(append(dst, r.url...), "/schemas/ids/"...), int64(id), 10)
}

// register asks the registry only once all earlier batches are encoded, so that a subject's versions are in log order.
func (r *Registry) register(b *change.Batch, s *Subject) (int, error) {
	schema, err := s.Type.Schema()
	if err != nil {
		return 0, err
	} else if r.rehearsing {
		return r.rehearsedID(schema), nil
	}
	key := sha256.Sum256([]byte(s.Name + "\x00" + schema))
	if id := r.known(key); id != 0 {
		return id, nil
	}
	ctx, err := b.AwaitTurn()
	if id := r.known(key); id != 0 || err != nil {
		return id, err
	}
	var id int
	unreadable, err := r.insist(func(client *sr.Client) (err error) {
		id, err = r.ask(ctx, client, s.Name, sr.Schema{Schema: schema})
		return err
	})
	if unreadable != nil {
		return 0, unreadable
	} else if err != nil {
		return 0, r.explain(s.Name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ids) == maxIDs {
		clear(r.ids)
	}
	r.ids[key] = id
	return id, nil
}

func (r *Registry) known(key [sha256.Size]byte) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids[key]
}

var errNoID = errors.New("its answer has no id")

func (r *Registry) ask(ctx context.Context, client *sr.Client, subject string, schema sr.Schema) (id int, err error) {
	if r.lookUpOnly {
		var found sr.SubjectSchema
		found, err = client.LookupSchema(ctx, subject, schema)
		id = found.ID
	} else {
		id, err = client.RegisterSchema(ctx, subject, schema, -1, -1)
	}
	if err == nil && id <= 0 {
		err = errNoID
	}
	return id, err
}

func (r *Registry) explain(subject string, err error) error {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return r.explainSilence(err)
	}
	said := fmt.Sprintf("the schema registry %s answers %d for the subject %s: %.500s", r.url, answer.StatusCode, subject,
		cmp.Or(strings.TrimSpace(answer.Error()), http.StatusText(answer.StatusCode)))
	switch status := answer.StatusCode; {
	case isUnwell(answer):
		return change.Transientf("%s", said)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return change.Configf("%s: give a user who may write to it with --with basic.auth.user.info=USER:PASSWORD", said)
	case status == http.StatusConflict:
		return fmt.Errorf("%s: the new schema breaks the subject's compatibility rule: relax that (PUT /config/%s), "+
			"or give the table another topic with --with dispatchers, and run the feed again", said, subject)
	case status == http.StatusNotFound && r.lookUpOnly:
		return change.Configf("%s: register the schema, or leave out auto.register.schemas=false", said)
	case status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%s: see that the subject is not read-only, or leave the table out with --tables", said)
	}
	return change.Configf("%s: check that the URL is that of an API compatible with Confluent's", said)
}
