package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/takeover"
)

// offsetList has each offset as its fields in a request, and as JSON in a reply.
type offsetList[O map[string]any | json.RawMessage] struct {
	Offsets []partitionOffset[O] `json:"offsets"`
}

type partitionOffset[O map[string]any | json.RawMessage] struct {
	Partition map[string]any `json:"partition"`
	Offset    O              `json:"offset"`
}

func (s *Server) getOffsets(w http.ResponseWriter, r *http.Request, e Entry) error {
	list := offsetList[json.RawMessage]{[]partitionOffset[json.RawMessage]{}}
	err := s.probe(r.Context(), e, func(ctx context.Context, b built) error {
		offset, err := nextOffset(ctx, b)
		if offset != nil {
			server := map[string]any{"server": cmp.Or(e.Config["topic.prefix"], b.definition.Name)}
			list.Offsets = append(list.Offsets, partitionOffset[json.RawMessage]{server, offset})
		}
		return err
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, list)
}

// nextOffset returns the place from which a feed goes on, or nil.
func nextOffset(ctx context.Context, b built) (json.RawMessage, error) {
	if connector, takesTurns := b.Partner.(*takeover.Connector); takesTurns {
		if own, err := connector.OwnOffset(ctx); err != nil || own != nil {
			return own, err
		}
	}
	stored, err := feed.New(b.Config).Stored(ctx)
	if err != nil || stored.Position == "" {
		return nil, err
	}
	return json.Marshal(offsetOf(b.definition.From, stored.Position.Brief()))
}

// offsetOf gives a position under the names that Debezium has for it, if it has any.
func offsetOf(from, position string) map[string]any {
	var high, low uint64
	if _, err := fmt.Sscanf(position, "%X/%X", &high, &low); err == nil && strings.HasPrefix(from, "postgres") {
		return map[string]any{"lsn": high<<32 | low}
	}
	colon := strings.LastIndex(position, ":")
	if offset, err := strconv.ParseUint(position[colon+1:], 10, 64); err == nil && colon > 0 && !strings.HasPrefix(from, "kafka") {
		return map[string]any{"file": position[:colon], "pos": offset}
	}
	return map[string]any{"position": position}
}

// destinationOf undoes offsetOf. It also takes a GTID set, and the words next and now for a position.
func destinationOf(offset map[string]any) (to feed.Destination, err error) {
	text := func(key string) string {
		if offset[key] == nil {
			return ""
		}
		return fmt.Sprint(offset[key])
	}
	position := text("position")
	switch lsn, notNumber := strconv.ParseUint(text("lsn"), 10, 64); {
	case position == "next" || position == feed.StartNow:
		return feed.Destination{Next: position == "next", End: position == feed.StartNow}, nil
	case position != "":
	case notNumber == nil:
		position = fmt.Sprintf("%X/%X", lsn>>32, uint32(lsn))
	case text("file") != "" && text("pos") != "":
		position = text("file") + ":" + text("pos")
	case text("gtids") != "":
		position = text("gtids")
	default:
		return to, change.Configf("the offset names no place: give lsn as a number, file and pos, gtids, or position")
	}
	return feed.Destination{Point: change.Waypoint{Position: position}}, nil
}

func (s *Server) alterOffsets(w http.ResponseWriter, r *http.Request, e Entry) error {
	var list offsetList[map[string]any]
	switch err := readJSON(r, &list); {
	case err != nil:
		return err
	case len(list.Offsets) == 0:
		return change.Configf("Partitions / offsets need to be provided for an alter offsets request")
	case len(list.Offsets) > 1:
		return change.Configf("a feed has one partition: give only its offset")
	}
	given := list.Offsets[0]
	return s.modifyOffsets(w, r, e, "altered", func(ctx context.Context, b built) error {
		if server := cmp.Or(e.Config["topic.prefix"], b.definition.Name); given.Partition["server"] != server {
			return change.Configf(`the feed's partition is {"server": %q}: give that`, server)
		} else if given.Offset == nil {
			return reset(ctx, b)
		}
		to, err := destinationOf(given.Offset)
		if err != nil {
			return err
		}
		return move(ctx, b.Config, to)
	})
}

// move gives a feed that has never run its first checkpoint, by a run that ends where it begins.
func move(ctx context.Context, config feed.Config, to feed.Destination) error {
	if err := feed.New(config).TakeTurn(ctx); err != nil {
		return err
	}
	stored, err := feed.New(config).Stored(ctx)
	if err != nil {
		return err
	} else if !stored.New || to.Next {
		_, err = feed.New(config).Seek(ctx, to, feed.SeekOptions{})
		return err
	}
	config.Start, config.From, config.Until, config.UntilCaughtUp, config.Once = feed.StartAtPoint, to.Point, to.Point, to.End, true
	// The offset that is given stands in for the connector's, and the copy of snapshot.mode=always is for a real run.
	config.Partner, config.Snapshots = nil, feed.Snapshots{}
	if to.End {
		config.Start = feed.StartNow
	}
	return feed.New(config).Run(ctx)
}

// resetOffsets drops the slot too, which would otherwise hold WAL for a position that is forgotten.
func (s *Server) resetOffsets(w http.ResponseWriter, r *http.Request, e Entry) error {
	return s.modifyOffsets(w, r, e, "reset", reset)
}

func reset(ctx context.Context, b built) error { return feed.New(b.Config).Reset(ctx) }

func drop(ctx context.Context, b built) error { return feed.New(b.Config).Drop(ctx) }

func (s *Server) modifyOffsets(w http.ResponseWriter, r *http.Request, e Entry, done string, modify func(context.Context, built) error) error {
	if e.Wanted != Stopped {
		return change.Configf("Connectors must be in the STOPPED state before their offsets can be modified. This can be done "+
			"for the specified connector by issuing a 'PUT' request to the '/connectors/%s/stop' endpoint", e.Name)
	} else if err := s.whileStopped(r.Context(), e, modify); err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]string{"message": "The offsets for this connector have been " + done + " successfully"})
}

// whileStopped waits for a feed that is wanted stopped to be so, and afterwards has its node read the checkpoint again.
func (s *Server) whileStopped(ctx context.Context, e Entry, work func(context.Context, built) error) error {
	patience, cancel := context.WithTimeout(ctx, 2*stopPatience)
	defer cancel()
	for status := s.status(e); status.State != Stopped || status.Revision < e.Revision; status = s.status(e) {
		if !retry.Pause(patience, 20*time.Millisecond) {
			return refuse(http.StatusConflict, "Connector %s has not stopped yet: try again", e.Name)
		}
	}
	err := s.probe(ctx, e, func(ctx context.Context, b built) error {
		if err := s.checkUnique(e, b.definition); err != nil {
			return err
		}
		return work(ctx, b)
	})
	if err != nil {
		return err
	}
	_, err = s.amend(ctx, e.Name, func(e *Entry) bool { return e.Wanted == Stopped })
	return err
}
