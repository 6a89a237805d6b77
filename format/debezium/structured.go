package debezium

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// This file is time.precision.mode=structured, which gives each part of a date or time a field.

var (
	dateFields    = []schema{optional("int32", "year"), optional("int8", "month"), optional("int8", "day")}
	clockFields   = []schema{optional("int8", "hour"), optional("int8", "minute"), optional("int8", "second"), optional("int32", "nanos")}
	offsetField   = optional("int32", "offsetSeconds")
	specialField  = optional("string", "specialValue")
	digitsField   = optional("int32", "precision")
	errNoDuration = errors.New("a structured duration cannot carry the interval: use --with interval.handling.mode=string and another time.precision.mode")
)

func (e *encoder) mapStructured(c *change.Column) mapping {
	end := e.precisionMember(c)
	switch {
	case c.Type == change.Date:
		return mapStructuredDate(c, "StructuredDate", nil, "", "}")
	case c.Type == change.Timestamp:
		return mapStructuredDate(c, "StructuredTimestamp", clockFields, "", end)
	case c.Type == change.TimestampTZ:
		fields := append(slices.Clip(clockFields), offsetField, optional("string", "zoneId"))
		m := mapStructuredDate(c, "StructuredZonedTimestamp", fields, `,"offsetSeconds":0,"zoneId":"Z"`, end)
		m.zero = mapStructuredDate(c, "", fields, `,"offsetSeconds":0,"zoneId":null`, end).zero
		return m
	case c.Type == change.TimeTZ:
		s := record(debeziumTime+"StructuredZonedTime", append(slices.Clip(clockFields), offsetField, digitsField)...)
		return mapping{schema: s, write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			micros, offset := v.ZonedTime()
			return append(jsonw.Int(append(appendClockFields(append(dst, '{'), micros), `,"offsetSeconds":`...), offset), end...), nil
		}}.withZero(c, "00:00:00")
	case e.server.Kind != change.Postgres:
		return mapping{schema: durationSchema(), write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			return append(appendDurationFields(dst, change.Duration{Micros: v.Int()}), end...), nil
		}}.withZero(c, "00:00:00")
	}
	s := record(debeziumTime+"StructuredTime", append(slices.Clip(clockFields), digitsField)...)
	return mapping{schema: s, write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return append(appendClockFields(append(dst, '{'), v.Int()), end...), nil
	}}.withZero(c, "00:00:00")
}

// precisionMember ends a structured value.
func (e *encoder) precisionMember(c *change.Column) string {
	if e.server.Kind != change.Postgres && c.Scale == 0 && c.Declared.Length == nil {
		return `,"precision":null}`
	}
	return `,"precision":` + strconv.Itoa(c.Scale) + "}"
}

func mapStructuredDate(c *change.Column, name string, afterDate []schema, zone, end string) mapping {
	withTime, fields := c.Type != change.Date, slices.Concat(dateFields, afterDate)
	infinite := "{"
	for _, f := range fields {
		infinite += `"` + f.Field + `":null,`
	}
	earliest, latest := infinite+`"specialValue":"NEGATIVE_INFINITY"`+end, infinite+`"specialValue":"POSITIVE_INFINITY"`+end
	finite := zone + `,"specialValue":null` + end
	if fields = append(fields, specialField); withTime {
		fields = append(fields, digitsField)
	}
	return mapping{schema: record(debeziumTime+name, fields...), write: func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		civil, ok := civilOf(b, v, withTime)
		switch {
		case ok:
		case string(b.Bytes(v)) == "-infinity":
			return append(dst, earliest...), nil
		case string(b.Bytes(v)) == "infinity":
			return append(dst, latest...), nil
		default:
			return dst, errMalformed
		}
		dst = jsonw.Int(append(dst, `{"year":`...), civil.Year)
		dst = jsonw.Int(append(dst, `,"month":`...), civil.Month)
		if dst = jsonw.Int(append(dst, `,"day":`...), civil.Day); withTime {
			dst = appendClockFields(append(dst, ','), civil.Micros)
		}
		return append(dst, finite...), nil
	}}.withZero(c, "1970-01-01")
}

func civilOf(b *change.Batch, v change.Value, withTime bool) (change.Civil, bool) {
	if v.Kind != change.Scalar {
		return change.ReadCivil(b.Bytes(v))
	}
	days, micros := v.Int(), int64(0)
	if withTime {
		days, micros = change.SplitDays(days)
	}
	year, month, day := time.Unix(days*86400, 0).UTC().Date()
	return change.Civil{Year: int64(year), Month: int64(month), Day: int64(day), Micros: micros}, true
}

const (
	minute = 60 * change.Second
	hour   = 60 * minute
)

func appendClockFields(dst []byte, micros int64) []byte {
	dst = jsonw.Int(append(dst, `"hour":`...), micros/hour)
	dst = jsonw.Int(append(dst, `,"minute":`...), micros%hour/minute)
	dst = jsonw.Int(append(dst, `,"second":`...), micros%minute/change.Second)
	return appendNanos(append(dst, `,"nanos":`...), micros%change.Second)
}

func durationSchema() schema {
	return record(debeziumTime+"StructuredDuration", optional("int32", "years"), optional("int32", "months"), optional("int32", "days"),
		optional("int32", "hours"), optional("int32", "minutes"), optional("int64", "seconds"), optional("int32", "nanos"), digitsField)
}

func (e *encoder) mapStructuredInterval(c *change.Column) mapping {
	end := e.precisionMember(c)
	return mapping{schema: durationSchema(), write: func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		d, ok := change.ReadInterval(b.Bytes(v))
		if !ok || d.Micros/hour < math.MinInt32 || d.Micros/hour > math.MaxInt32 {
			return dst, errNoDuration
		}
		return append(appendDurationFields(dst, d), end...), nil
	}}.withZero(c, zeroInterval)
}

func appendDurationFields(dst []byte, d change.Duration) []byte {
	dst = jsonw.Int(append(dst, `{"years":`...), d.Months/12)
	dst = jsonw.Int(append(dst, `,"months":`...), d.Months%12)
	dst = jsonw.Int(append(dst, `,"days":`...), d.Days)
	dst = jsonw.Int(append(dst, `,"hours":`...), d.Micros/hour)
	dst = jsonw.Int(append(dst, `,"minutes":`...), d.Micros%hour/minute)
	dst = jsonw.Int(append(dst, `,"seconds":`...), d.Micros%minute/change.Second)
	return appendNanos(append(dst, `,"nanos":`...), d.Micros%change.Second)
}
