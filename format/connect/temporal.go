package connect

import (
	"errors"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const debeziumTime = "io.debezium.time."

var (
	errOutsideDay = errors.New("the time is negative or above 24 hours, which this mode cannot carry: use --with time.precision.mode=microseconds")
	errOverflow   = errors.New("the timestamp is too far from 1970 to count in this unit: use --with time.precision.mode=isostring")
)

// temporal is one of Debezium's date and time types.
type temporal struct {
	connectType, name string
	// write takes a Scalar.
	write func(dst []byte, n int64) []byte
	// fits, if it is set, says whether write can.
	fits func(n int64) error
	// writeLate, if it is set, takes a timestamp that is too late to be a Scalar.
	writeLate func(dst []byte, days, micros int64) []byte
	// What Debezium writes for PostgreSQL's -infinity and infinity.
	earliest, latest string
}

func (mp *Mapper) mapTemporal(c *change.Column) Mapping {
	var m Mapping
	switch {
	case mp.Times == TimeStructured:
		m = mp.mapStructured(c)
	case c.Type == change.TimeTZ:
		return Mapping{Named("string", debeziumTime+"ZonedTime"), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			return append(jsonw.Clock(append(dst, '"'), v.TimeInUTC(), jsonw.ShortestFraction), `Z"`...), nil
		}, `"00:00:00Z"`}
	case c.Type == change.TimestampTZ:
		t := isoTimestamp("ZonedTimestamp", c.Scale, `Z"`)
		t.earliest, t.latest = `"-infinity"`, `"infinity"`
		m = mp.mapCounted(t)
		m.Zero = `"1970-01-01T00:00:00Z"`
	case c.Type == change.Date:
		m = mp.mapCounted(mp.dateType())
	case c.Type == change.Time:
		m = mp.mapCounted(mp.timeType(c.Scale))
	default:
		m = mp.mapCounted(mp.timestampType(c.Scale))
	}
	if mp.AdjustYears && mp.Server != change.Postgres && (c.Type == change.Date || c.Type == change.Timestamp) {
		m.Write = adjustingYears(m.Write, c.Type)
	}
	return m
}

// readableTimes reports whether dates and times take the readable form's own ISO 8601.
func (mp *Mapper) readableTimes() bool { return mp.Readable && mp.Times == "" }

func (mp *Mapper) dateType() temporal {
	iso := func(end string) func([]byte, int64) []byte {
		return func(dst []byte, days int64) []byte { return append(jsonw.Date(append(dst, '"'), days), end...) }
	}
	t := temporal{connectType: "int32", name: debeziumTime + "Date", write: jsonw.Int, earliest: "-2147472691", latest: "2146033979"}
	switch {
	case mp.readableTimes():
		t.write = iso(`"`)
	case mp.Times == TimeISOString:
		t = temporal{connectType: "string", name: debeziumTime + "IsoDate", write: iso(`Z"`), earliest: `"-5877611-06-22Z"`, latest: `"+5877611-06-21Z"`}
	case mp.Times == TimeConnect:
		t.name = Logical + "Date"
	}
	return t
}

func (mp *Mapper) timeType(scale int) temporal {
	iso := func(digits int, end string) func([]byte, int64) []byte {
		return func(dst []byte, micros int64) []byte {
			return append(jsonw.Clock(append(dst, '"'), micros, digits), end...)
		}
	}
	switch mode := mp.Times; {
	case mp.readableTimes():
		return temporal{write: iso(scale, `"`)}
	case mode == TimeISOString:
		return temporal{connectType: "string", name: debeziumTime + "IsoTime", write: iso(jsonw.ShortestFraction, `Z"`), fits: withinDay}
	case mode == TimeConnect:
		return temporal{connectType: "int32", name: Logical + "Time", write: appendMillis, fits: withinDay}
	case mode == TimeNanoseconds:
		return temporal{connectType: "int64", name: debeziumTime + "NanoTime", write: appendNanos}
	case (mode == "" || mode == TimeAdaptive) && scale <= 3 && mp.Server == change.Postgres: // MySQL's can overflow an int32
		return temporal{connectType: "int32", name: debeziumTime + "Time", write: appendMillis}
	}
	return temporal{connectType: "int64", name: debeziumTime + "MicroTime", write: jsonw.Int}
}

func (mp *Mapper) timestampType(scale int) temporal {
	t := temporal{connectType: "int64", name: debeziumTime + "MicroTimestamp", write: jsonw.Int, earliest: "-9223372036854775808", latest: "9223372036854775807"}
	switch mode := mp.Times; {
	case mp.readableTimes():
		return isoTimestamp("", scale, `"`)
	case mode == TimeISOString:
		t = isoTimestamp("IsoTimestamp", jsonw.ShortestFraction, `Z"`)
		t.earliest, t.latest = `"-292275055-05-16T23:00:00Z"`, `"+292278994-08-16T23:00:00Z"`
	case mode == TimeNanoseconds:
		t.name, t.write, t.fits = debeziumTime+"NanoTimestamp", appendNanos, withinNanos
	case mode == TimeConnect:
		return milliTimestamp(Logical)
	case mode != TimeMicroseconds && scale <= 3:
		return milliTimestamp(debeziumTime)
	}
	return t
}

func isoTimestamp(name string, digits int, end string) temporal {
	return temporal{
		connectType: "string", name: debeziumTime + name,
		write: func(dst []byte, micros int64) []byte {
			return append(jsonw.Timestamp(append(dst, '"'), micros, digits), end...)
		},
		writeLate: func(dst []byte, days, micros int64) []byte {
			return append(jsonw.DateAndClock(append(dst, '"'), days, micros, digits), end...)
		},
	}
}

func milliTimestamp(namespace string) temporal {
	return temporal{
		connectType: "int64", name: namespace + "Timestamp", write: appendMillis, earliest: "-9223372036832400000", latest: "9223372036825200000",
		writeLate: func(dst []byte, days, micros int64) []byte { return jsonw.Int(dst, days*(change.Day/1000)+micros/1000) },
	}
}

// appendMillis rounds towards the past.
func appendMillis(dst []byte, micros int64) []byte {
	if micros < 0 {
		micros -= 999
	}
	return jsonw.Int(dst, micros/1000)
}

func appendNanos(dst []byte, micros int64) []byte { return jsonw.Int(dst, micros*1000) }

func withinDay(micros int64) error {
	if micros < 0 || micros > change.Day {
		return errOutsideDay
	}
	return nil
}

func withinNanos(micros int64) error {
	if micros < math.MinInt64/1000 || micros > math.MaxInt64/1000 {
		return errOverflow
	}
	return nil
}

func (mp *Mapper) mapCounted(t temporal) Mapping {
	return Mapping{Named(t.connectType, t.name), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind != change.Scalar {
			return mp.appendUncounted(dst, &t, b.Bytes(v))
		}
		if t.fits != nil {
			if err := t.fits(v.Int()); err != nil {
				return dst, err
			}
		}
		return t.write(dst, v.Int()), nil
	}, string(t.write(nil, 0))}
}

// appendUncounted writes a date or timestamp that is held as text. The readable form has no padding, and no stand-ins.
func (mp *Mapper) appendUncounted(dst []byte, t *temporal, text []byte) ([]byte, error) {
	civil, _ := change.ReadCivil(text)
	days, exists := change.Days(civil.Year, civil.Month, civil.Day)
	switch {
	case exists && mp.Server == change.Postgres:
		if t.writeLate == nil {
			return dst, errOverflow
		}
		return t.writeLate(dst, days, civil.Micros), nil
	case mp.Readable:
		return AppendText(dst, text)
	case string(text) == "-infinity":
		return append(dst, t.earliest...), nil
	case string(text) == "infinity":
		return append(dst, t.latest...), nil
	}
	return dst, ErrZeroDate
}

// adjustingYears reads the years 0 to 69 as 2000 to 2069, and 70 to 99 as 1970 to 1999.
func adjustingYears(write Writer, t change.Type) Writer {
	start := func(year int64) int64 {
		days, _ := change.Days(year, 1, 1)
		if t == change.Date {
			return days
		}
		return days * change.Day
	}
	year0, year70, year100, year2000 := start(0), start(70), start(100), start(2000)
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		switch {
		case v.Kind != change.Scalar || v.Int() >= year100:
		case v.Int() >= year70:
			v = change.IntValue(v.Int() - year70)
		default:
			v = change.IntValue(v.Int() - year0 + year2000)
		}
		return write(dst, b, v)
	}
}
