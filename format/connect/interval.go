package connect

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const zeroInterval = "PT0S"

var errLongInterval = errors.New("the interval is too long to count in microseconds: use --with interval.handling.mode=string")

func (mp *Mapper) mapInterval(c *change.Column) Mapping {
	switch {
	case mp.Times == TimeStructured:
		return mp.mapStructuredInterval(c)
	case mp.Intervals == IntervalString:
		return Mapping{Named("string", debeziumTime+"Interval"), writeIntervalText, `"P0Y0M0DT0H0M0S"`}
	case mp.Intervals == "" && mp.Readable:
		return Mapping{Write: WriteText}
	}
	return Mapping{Named("int64", debeziumTime+"MicroDuration"), writeIntervalMicros, "0"}
}

func writeIntervalMicros(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	d, ok := change.ReadInterval(b.Bytes(v))
	if !ok && !change.IsInfinity(b.Bytes(v)) {
		return dst, ErrMalformed
	}
	micros, fits := d.AverageMicros()
	if !ok || !fits {
		return dst, errLongInterval
	}
	return jsonw.Int(dst, micros), nil
}

// writeIntervalText writes every part, even one that is zero.
func writeIntervalText(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	d, ok := change.ReadInterval(b.Bytes(v))
	if change.IsInfinity(b.Bytes(v)) {
		return WriteText(dst, b, v)
	}
	if !ok {
		return dst, ErrMalformed
	}
	dst = append(jsonw.Int(append(dst, `"P`...), d.Months/12), 'Y')
	dst = append(jsonw.Int(dst, d.Months%12), 'M')
	dst = append(jsonw.Int(dst, d.Days), "DT"...)
	dst = append(jsonw.Int(dst, d.Micros/hour), 'H')
	dst = append(jsonw.Int(dst, d.Micros%hour/minute), 'M')
	return append(jsonw.TrimFraction(jsonw.Decimal(dst, d.Micros%minute, 6)), `S"`...), nil
}
