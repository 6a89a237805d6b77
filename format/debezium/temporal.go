package debezium

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// temporal is one of Debezium's date and time types.
type temporal struct {
	connectType, name string
	write             func(dst []byte, n int64) []byte
	zero              string
	// What Debezium writes for PostgreSQL's -infinity and infinity.
	earliest, latest string
}

func (e *encoder) temporalOf(c *change.Column) temporal {
	millis := func(dst []byte, micros int64) []byte { return jsonw.Int(dst, micros/1000) }
	switch {
	case c.Type == change.TimeTZ:
		return temporal{"string", "ZonedTime", quoted(jsonw.Clock, jsonw.ShortestFraction, `Z"`), `"00:00:00Z"`, "", ""}
	case c.Type == change.TimestampTZ:
		return temporal{"string", "ZonedTimestamp", quoted(jsonw.Timestamp, c.Scale, `Z"`), `"1970-01-01T00:00:00Z"`, `"-infinity"`, `"infinity"`}
	case e.config.Readable && c.Type == change.Date:
		return temporal{write: func(dst []byte, days int64) []byte { return append(jsonw.Date(append(dst, '"'), days), '"') }}
	case e.config.Readable && c.Type == change.Time:
		return temporal{write: quoted(jsonw.Clock, c.Scale, `"`)}
	case e.config.Readable:
		return temporal{write: quoted(jsonw.Timestamp, c.Scale, `"`)}
	case c.Type == change.Date:
		return temporal{"int32", "Date", jsonw.Int, "0", "-2147472691", "2146033979"}
	case c.Type == change.Time && c.Scale <= 3 && e.server.Kind == change.Postgres:
		return temporal{"int32", "Time", millis, "0", "", ""}
	case c.Type == change.Time:
		return temporal{"int64", "MicroTime", jsonw.Int, "0", "", ""}
	case c.Scale <= 3:
		return temporal{"int64", "Timestamp", millis, "0", "-9223372036832400000", "9223372036825200000"}
	}
	return temporal{"int64", "MicroTimestamp", jsonw.Int, "0", "-9223372036854775808", "9223372036854775807"}
}

func quoted(write func(dst []byte, micros int64, digits int) []byte, digits int, suffix string) func([]byte, int64) []byte {
	return func(dst []byte, micros int64) []byte {
		return append(write(append(dst, '"'), micros, digits), suffix...)
	}
}

func (e *encoder) mapTemporal(c *change.Column) mapping {
	t := e.temporalOf(c)
	return mapping{named(t.connectType, "io.debezium.time."+t.name), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		switch {
		case v.Kind == change.Scalar:
			return t.write(dst, v.Int()), nil
		case e.config.Readable:
			return writeText(dst, b, v)
		case e.server.Kind != change.Postgres:
			return dst, errZeroDate
		case string(b.Bytes(v)) == "-infinity":
			return append(dst, t.earliest...), nil
		case string(b.Bytes(v)) == "infinity":
			return append(dst, t.latest...), nil
		}
		return dst, fmt.Errorf("%s is too late to count in microseconds: use --format json", b.Bytes(v))
	}, t.zero}
}
