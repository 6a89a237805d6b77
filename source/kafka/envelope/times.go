package envelope

import (
	"bytes"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// infinity returns PostgreSQL's, if a value is what Debezium writes for it.
func infinity(value []byte) []byte {
	switch string(value) {
	case "-2147472691", "-9223372036854775808", "-9223372036832400000", `"-5877611-06-22Z"`, `"-292275055-05-16T23:00:00Z"`, `"-infinity"`, `"NEGATIVE_INFINITY"`:
		return []byte("-infinity")
	case "2146033979", "9223372036854775807", "9223372036825200000", `"+5877611-06-21Z"`, `"+292278994-08-16T23:00:00Z"`, `"infinity"`, `"POSITIVE_INFINITY"`:
		return []byte("infinity")
	}
	return nil
}

func (d *Decoder) timeReader(f *field, parse reader) reader {
	kind, form := f.Type, f.Form
	switch form {
	case asISO, asZonedISO:
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			if endless := infinity(value); endless != nil && value[0] == '"' {
				return b.Add(endless), kind != change.Time && kind != change.TimeTZ
			} else if kind == change.Interval {
				span, ok := change.ReadInterval(d.unquote(value))
				return b.Extend(appendInterval(b.Data, span)), ok
			}
			return parse(b, d.sqlTime(d.unquote(value), kind))
		}
	case asLocal:
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			v, ok := parse(b, d.unquote(value))
			if t := time.UnixMicro(v.Int()).UTC(); ok && v.Kind == change.Scalar && d.config.Zone != nil {
				v = change.IntValue(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), d.config.Zone).UnixMicro())
			}
			return v, ok
		}
	case asParts:
		return func(b *change.Batch, value []byte) (change.Value, bool) { return d.readParts(b, value, kind, parse) }
	}
	const farMillis = 1 << 63 / 1000
	return func(b *change.Batch, value []byte) (change.Value, bool) {
		if kind == change.Date || kind == change.Timestamp && len(value) > change.MaxScalarDigits {
			if endless := infinity(value); endless != nil {
				return b.Add(endless), true
			}
		}
		n, ok := integer(value)
		switch form {
		case asDays:
			ok = ok && n == int64(int32(n))
		case asMillis:
			n, ok = n*1000, ok && -farMillis < n && n < farMillis
		case asNanos:
			n, ok = n/1000, ok && n%1000 == 0
		}
		if kind == change.Interval {
			return b.Extend(appendInterval(b.Data, change.Duration{Micros: n})), ok
		}
		return change.IntValue(n), ok && (kind != change.Time || -farMillis < n && n < farMillis)
	}
}

// sqlTime respells ISO 8601 as a column's Parser reads it.
func (d *Decoder) sqlTime(text []byte, kind change.Type) []byte {
	text = bytes.TrimPrefix(bytes.TrimSuffix(text, []byte("Z")), []byte("+"))
	sql := d.literal[:0]
	sql = append(sql, text...)
	if point := bytes.IndexByte(sql, '.'); point >= 0 && point+10 <= len(sql) && string(sql[point+7:point+10]) == "000" {
		sql = append(sql[:point+7], sql[point+10:]...)
	}
	if year, rest, found := bytes.Cut(text[min(1, len(text)):], []byte("-")); found && text[0] == '-' && kind != change.Time {
		sql = append(append(append(jsonw.Uint(sql[:0], count(year)+1), '-'), rest...), " BC"...)
	}
	d.literal = sql
	return sql
}

// readParts reads a value of time.precision.mode=structured.
func (d *Decoder) readParts(b *change.Batch, value []byte, kind change.Type, parse reader) (change.Value, bool) {
	var ok bool
	d.notes, ok = appendMembers(d.notes[:0], value)
	if endless := infinity(valueOf(d.notes, "specialValue")); endless != nil {
		return b.Add(endless), kind != change.Time && kind != change.TimeTZ
	}
	part := func(name, plural string) int64 {
		member := either(valueOf(d.notes, name), valueOf(d.notes, plural))
		if isAbsent(member) {
			return 0
		}
		n, valid := integer(member)
		ok = ok && valid && n == int64(int32(n))
		return n
	}
	year, month, day, nanos, offset := part("year", "years"), part("month", "months"), part("day", "days"), part("nanos", "nanos"), part("offsetSeconds", "offsetSeconds")
	micros := ((part("hour", "hours")*60+part("minute", "minutes"))*60+part("second", "seconds"))*change.Second + nanos/1000
	text := d.literal[:0]
	switch {
	case !ok || nanos%1000 != 0:
		return change.Value{}, false
	case kind == change.Interval:
		return b.Extend(appendInterval(b.Data, change.Duration{Months: 12*year + month, Days: day, Micros: micros})), true
	case kind == change.Time, kind == change.TimeTZ:
		text = jsonw.Clock(text, micros, 0)
	case kind == change.Date:
		text = appendDate(text, year, month, day)
	default:
		text = jsonw.Clock(append(appendDate(text, year, month, day), ' '), micros, 0)
	}
	if kind == change.TimeTZ || kind == change.TimestampTZ {
		text = appendOffset(text, offset)
	}
	if d.literal = text; year < 0 {
		d.literal = append(d.literal, " BC"...)
	}
	return parse(b, d.literal)
}

// appendDate leaves it to the caller to put BC after a negative year.
func appendDate(dst []byte, year, month, day int64) []byte {
	if year < 0 {
		year = 1 - year
	}
	dst = append(jsonw.Padded(dst, uint64(year), 4), '-')
	return jsonw.Padded(append(jsonw.Padded(dst, uint64(month), 2), '-'), uint64(day), 2)
}

func appendOffset(dst []byte, seconds int64) []byte {
	if seconds >= 0 {
		dst = append(dst, '+')
	}
	return jsonw.Clock(dst, seconds*change.Second, 0)
}

// appendInterval writes ISO 8601 as PostgreSQL does.
func appendInterval(dst []byte, span change.Duration) []byte {
	const minute, hour = 60 * change.Second, 3600 * change.Second
	dst = append(dst, 'P')
	part := func(n int64, unit byte) {
		if n != 0 {
			dst = append(jsonw.Int(dst, n), unit)
		}
	}
	part(span.Months/12, 'Y')
	part(span.Months%12, 'M')
	part(span.Days, 'D')
	if span.Micros == 0 && span != (change.Duration{}) {
		return dst
	}
	dst = append(dst, 'T')
	part(span.Micros/hour, 'H')
	part(span.Micros%hour/minute, 'M')
	if seconds := span.Micros % minute; seconds != 0 || span.Micros == 0 {
		dst = append(jsonw.TrimFraction(jsonw.Decimal(dst, seconds, 6)), 'S')
	}
	return dst
}
