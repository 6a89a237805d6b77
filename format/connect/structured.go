package connect

import (
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	dateFields    = []Schema{Optional("int32", "year"), Optional("int8", "month"), Optional("int8", "day")}
	clockFields   = []Schema{Optional("int8", "hour"), Optional("int8", "minute"), Optional("int8", "second"), Optional("int32", "nanos")}
	offsetField   = Optional("int32", "offsetSeconds")
	specialField  = Optional("string", "specialValue")
	digitsField   = Optional("int32", "precision")
	errNoDuration = errors.New("a structured duration cannot carry the interval: use --with interval.handling.mode=string and another time.precision.mode")
)

// mapStructured is time.precision.mode=structured, which gives each part of a date or time a field.
func (mp *Mapper) mapStructured(c *change.Column) Mapping {
	end := mp.precisionMember(c)
	switch {
	case c.Type == change.Date:
		return mapStructuredDate(c, "StructuredDate", nil, "", "}")
	case c.Type == change.Timestamp:
		return mapStructuredDate(c, "StructuredTimestamp", clockFields, "", end)
	case c.Type == change.TimestampTZ:
		fields := append(slices.Clip(clockFields), offsetField, Optional("string", "zoneId"))
		m := mapStructuredDate(c, "StructuredZonedTimestamp", fields, `,"offsetSeconds":0,"zoneId":"Z"`, end)
		m.Zero = mapStructuredDate(c, "", fields, `,"offsetSeconds":0,"zoneId":null`, end).Zero
		return m
	case c.Type == change.TimeTZ:
		s := Record(debeziumTime+"StructuredZonedTime", append(slices.Clip(clockFields), offsetField, digitsField)...)
		return Mapping{Schema: s, Write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			micros, offset := v.ZonedTime()
			return append(jsonw.Int(append(appendClockFields(append(dst, '{'), micros), `,"offsetSeconds":`...), offset), end...), nil
		}}.withZero(c, "00:00:00")
	case mp.Server != change.Postgres:
		return Mapping{Schema: durationSchema(), Write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			return append(appendDurationFields(dst, change.Duration{Micros: v.Int()}), end...), nil
		}}.withZero(c, "00:00:00")
	}
	s := Record(debeziumTime+"StructuredTime", append(slices.Clip(clockFields), digitsField)...)
	return Mapping{Schema: s, Write: func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return append(appendClockFields(append(dst, '{'), v.Int()), end...), nil
	}}.withZero(c, "00:00:00")
}

// precisionMember ends a structured value.
func (mp *Mapper) precisionMember(c *change.Column) string {
	if mp.Server != change.Postgres && c.Scale == 0 && c.Declared.Length == nil {
		return `,"precision":null}`
	}
	return `,"precision":` + strconv.Itoa(c.Scale) + "}"
}

func mapStructuredDate(c *change.Column, name string, afterDate []Schema, zone, end string) Mapping {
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
	return Mapping{Schema: Record(debeziumTime+name, fields...), Write: func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		civil, ok := b.Civil(c.Type, v)
		switch {
		case ok:
		case string(b.Bytes(v)) == "-infinity":
			return append(dst, earliest...), nil
		case string(b.Bytes(v)) == "infinity":
			return append(dst, latest...), nil
		default:
			return dst, ErrMalformed
		}
		dst = jsonw.Int(append(dst, `{"year":`...), civil.Year)
		dst = jsonw.Int(append(dst, `,"month":`...), civil.Month)
		if dst = jsonw.Int(append(dst, `,"day":`...), civil.Day); withTime {
			dst = appendClockFields(append(dst, ','), civil.Micros)
		}
		return append(dst, finite...), nil
	}}.withZero(c, "1970-01-01")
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

func durationSchema() Schema {
	return Record(debeziumTime+"StructuredDuration", Optional("int32", "years"), Optional("int32", "months"), Optional("int32", "days"),
		Optional("int32", "hours"), Optional("int32", "minutes"), Optional("int64", "seconds"), Optional("int32", "nanos"), digitsField)
}

func (mp *Mapper) mapStructuredInterval(c *change.Column) Mapping {
	end := mp.precisionMember(c)
	return Mapping{Schema: durationSchema(), Write: func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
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
