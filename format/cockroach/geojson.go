package cockroach

import (
	"encoding/binary"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// The kinds of shape in WKB that GeoJSON has, and PostGIS's flags.
const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection

	hasZ, hasSRID = 0x80000000, 0x20000000
)

var shapeNames = [...]string{"", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"}

// wgs84 is the SRID that GeoJSON assumes.
const wgs84 = 4326

// writeGeometry writes GeoJSON, or the WKB of a shape that GeoJSON cannot hold, such as a curve or one with measures.
func writeGeometry(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
	if !ok {
		return dst, connect.ErrMalformed
	}
	r := shapeReader{rest: wkb}
	if geoJSON := r.appendObject(dst, srid); !r.failed && len(r.rest) == 0 {
		return geoJSON, nil
	}
	dst = jsonw.Uint(append(dst, `{"srid": `...), uint64(srid))
	return append(jsonw.Base64(append(dst, `, "wkb": `...), wkb), '}'), nil
}

// shapeReader gives zeros once it has failed.
type shapeReader struct {
	rest              []byte
	failed, bigEndian bool
	dimensions, depth int
}

// read takes an integer of up to eight bytes.
func (r *shapeReader) read(size int) uint64 {
	var raw [8]byte
	if r.failed = r.failed || len(r.rest) < size; r.failed {
		return 0
	}
	copy(raw[:], r.rest[:size])
	if r.rest = r.rest[size:]; r.bigEndian {
		return binary.BigEndian.Uint64(raw[:]) >> (64 - 8*size)
	}
	return binary.LittleEndian.Uint64(raw[:])
}

// header returns the kind of the shape that follows.
func (r *shapeReader) header() uint64 {
	r.bigEndian = r.read(1) == 0
	flagged := r.read(4)
	if r.dimensions = 2; flagged&hasZ != 0 {
		r.dimensions++
	}
	if flagged&hasSRID != 0 {
		r.read(4)
	}
	if kind := flagged &^ (hasZ | hasSRID); point <= kind && kind <= collection {
		return kind
	}
	r.failed = true
	return point
}

func (r *shapeReader) appendObject(dst []byte, srid uint32) []byte {
	const maxDepth = 100
	r.depth++
	r.failed = r.failed || r.depth > maxDepth
	kind := r.header()
	if dst = append(dst, '{'); kind != collection {
		dst = append(r.appendBody(append(dst, `"coordinates": `...), kind), ", "...)
	}
	if srid != 0 && srid != wgs84 {
		dst = append(jsonw.Uint(append(dst, `"crs": {"properties": {"name": "EPSG:`...), uint64(srid)), `"}, "type": "name"}, `...)
	}
	if kind == collection {
		dst = append(r.appendBody(append(dst, `"geometries": `...), kind), ", "...)
	}
	r.depth--
	return append(append(append(dst, `"type": "`...), shapeNames[kind]...), `"}`...)
}

func (r *shapeReader) appendBody(dst []byte, kind uint64) []byte {
	count := r.dimensions
	if kind != point {
		count = int(r.read(4))
	}
	dst = append(dst, '[')
	for i := 0; i < count && !r.failed; i++ {
		switch kind {
		case point:
			// An empty point has NaN for each coordinate.
			f := math.Float64frombits(r.read(8))
			if r.failed = r.failed || i > 0 && math.IsNaN(f) != (dst[len(dst)-1] == '['); !math.IsNaN(f) {
				dst = appendFloat(separate(dst, i), f, 64)
			}
		case lineString, polygon:
			dst = r.appendBody(separate(dst, i), kind-1)
		case collection:
			dst = r.appendObject(separate(dst, i), 0)
		default:
			part := r.header()
			r.failed = r.failed || part != kind-(multiPoint-point)
			dst = r.appendBody(separate(dst, i), part)
		}
	}
	return append(dst, ']')
}
