package bucket

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	// rowGroupSize is that of a group's values before compression.
	rowGroupSize = 4 << 20
	parquetMagic = "PAR1"
)

var (
	little = binary.LittleEndian
	codecs = map[Compression]format.CompressionCodec{None: format.Uncompressed, Gzip: format.Gzip, Zstd: format.Zstd}
)

// parquetFile puts values straight into plain pages, one for each column of a row group. The library gives only the
// metadata: its writer boxes each value, and has buffers too large to keep for thousands of tables.
type parquetFile struct {
	layout      *rowLayout
	compression Compression
	out         *blocks
	// groups have offsets from their own start, and are complete once their blocks are.
	groups []*format.RowGroup

	pages []page
	rows  uint32
	size  int
}

// page is one column of the open row group.
type page struct {
	storage storage
	values  []byte
	// nulls lists the rows that have no value.
	nulls []uint32
}

func newParquetFile(layout *rowLayout, compression Compression, out *blocks) *parquetFile {
	p := &parquetFile{layout: layout, compression: compression, out: out, pages: make([]page, len(layout.columns))}
	for i := range p.pages {
		p.pages[i].storage = parquetTypeOf(&layout.columns[i]).storage
	}
	out.add([]byte(parquetMagic))
	return p
}

// append adds values that fit to the current row, from one column on.
func (p *parquetFile) append(first int, b *change.Batch, values []change.Value) {
	for i, v := range values {
		page, c := &p.pages[first+i], &p.layout.columns[first+i]
		if v.Kind < change.Scalar {
			page.nulls, p.size = append(page.nulls, p.rows), p.size+4
			continue
		}
		dst, start := page.values, len(page.values)
		switch page.storage {
		case asInt64, asDouble:
			dst = little.AppendUint64(dst, v.Uint())
		case asInt32:
			dst = little.AppendUint32(dst, uint32(v.Uint()))
		case asBool:
			dst = append(dst, byte(min(v.Uint(), 1)))
		case asFloat:
			dst = little.AppendUint32(dst, math.Float32bits(float32(v.Float())))
		case asDecimal64:
			_, low, _ := unscaled(b, v, c.Scale)
			dst = little.AppendUint64(dst, low)
		case asDecimal128:
			high, low, _ := unscaled(b, v, c.Scale)
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low)
		default:
			switch dst = append(dst, 0, 0, 0, 0); page.storage {
			case asBytes:
				dst = append(dst, b.Bytes(v)...)
			case asEWKB:
				dst = appendEWKB(dst, b.Bytes(v))
			default:
				dst = appendValue(dst, b, c, v)
			}
			little.PutUint32(dst[start:], uint32(len(dst)-start-4))
		}
		page.values, p.size = dst, p.size+len(dst)-start
	}
}

func (p *parquetFile) pending() int { return p.size }

func (p *parquetFile) memory() (size int) {
	for i := range p.pages {
		size += cap(p.pages[i].values) + 4*cap(p.pages[i].nulls)
	}
	return size
}

func (p *parquetFile) flush(busy bool) {
	pages, group := p.pages, &format.RowGroup{NumRows: int64(p.rows), Ordinal: int16(len(p.groups))}
	busy = busy && p.size < 2*rowGroupSize
	p.pages, p.rows, p.size, p.groups = make([]page, len(pages)), 0, 0, append(p.groups, group)
	for i, full := range pages {
		if p.pages[i].storage = full.storage; busy {
			p.pages[i].values = make([]byte, 0, len(full.values)+len(full.values)/16)
		}
	}
	p.out.addLater(func() (block []byte) {
		raw, packed := buffers.take(), buffers.take()
		for i := range pages {
			raw = pages[i].appendBody(raw[:0], group.NumRows)
			packed = p.compression.appendWhole(packed[:0], raw)
			block = append(p.appendPageHeader(block, group, i, &pages[i], len(raw), packed), packed...)
		}
		recycle(raw)
		recycle(packed)
		return bytes.Clone(block)
	})
}

// appendBody appends the levels, which say which rows have a value, as one run; and then the values.
func (g *page) appendBody(dst []byte, rows int64) []byte {
	dst = append(dst, 0, 0, 0, 0)
	if len(g.nulls) == 0 {
		dst = append(binary.AppendUvarint(dst, uint64(rows)<<1), 1)
	} else {
		size := int(rows+7) / 8
		dst = append(binary.AppendUvarint(dst, uint64(size)<<1|1), bytes.Repeat([]byte{0xff}, size)...)
		for _, row := range g.nulls {
			dst[len(dst)-size+int(row/8)] &^= 1 << (row % 8)
		}
	}
	if little.PutUint32(dst, uint32(len(dst)-4)); g.storage != asBool {
		return append(dst, g.values...)
	}
	for i, bit := range g.values {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= bit << (i % 8)
	}
	return dst
}

// appendPageHeader also describes the page in its group.
func (p *parquetFile) appendPageHeader(block []byte, group *format.RowGroup, column int, g *page, rawSize int, packed []byte) []byte {
	c := &p.layout.columns[column]
	statistics := format.Statistics{NullCount: int64(len(g.nulls))}
	if len(g.values) > 0 && c.Type != change.Uint {
		statistics.MinValue, statistics.MaxValue = g.bounds()
	}
	header := marshal(&format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(rawSize), CompressedPageSize: int32(len(packed)), CRC: int32(crc32.ChecksumIEEE(packed)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(group.NumRows), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE, Statistics: statistics,
		}),
	})
	chunk := format.ColumnMetaData{
		Type: physicalTypes[g.storage], Encoding: []format.Encoding{format.Plain, format.RLE}, PathInSchema: []string{c.Name}, Codec: codecs[p.compression],
		NumValues: group.NumRows, DataPageOffset: int64(len(block)), Statistics: statistics,
		TotalUncompressedSize: int64(len(header) + rawSize), TotalCompressedSize: int64(len(header) + len(packed)),
	}
	group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
	group.TotalByteSize += chunk.TotalUncompressedSize
	group.TotalCompressedSize += chunk.TotalCompressedSize
	return append(block, header...)
}

// bounds returns the least and the greatest of a page of signed integers, by which readers skip groups; or nil for others.
func (g *page) bounds() (least, greatest []byte) {
	low, high, width := int64(math.MaxInt64), int64(math.MinInt64), 8
	switch g.storage {
	case asInt32:
		width = 4
		for rest := g.values; len(rest) >= 4; rest = rest[4:] {
			n := int64(int32(little.Uint32(rest)))
			low, high = min(low, n), max(high, n)
		}
	case asInt64, asDecimal64:
		for rest := g.values; len(rest) >= 8; rest = rest[8:] {
			n := int64(little.Uint64(rest))
			low, high = min(low, n), max(high, n)
		}
	default:
		return nil, nil
	}
	return little.AppendUint64(nil, uint64(low))[:width], little.AppendUint64(nil, uint64(high))[:width]
}

func (p *parquetFile) trailer() []byte {
	columns := p.layout.columns
	m := format.FileMetaData{Version: 1, CreatedBy: "tailrace", Schema: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(columns)))}}}
	for i := range columns {
		m.Schema = append(m.Schema, parquetTypeOf(&columns[i]).element(columns[i].Name))
		m.ColumnOrders = append(m.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
	}
	offset := int64(len(parquetMagic))
	for _, group := range p.groups {
		for i := range group.Columns {
			group.Columns[i].MetaData.DataPageOffset += offset
		}
		group.FileOffset, offset = offset, offset+group.TotalCompressedSize
		m.RowGroups, m.NumRows = append(m.RowGroups, *group), m.NumRows+group.NumRows
	}
	footer := marshal(&m)
	return append(little.AppendUint32(footer, uint32(len(footer))), parquetMagic...)
}

func marshal[T format.PageHeader | format.FileMetaData](metadata *T) []byte {
	encoded, _ := thrift.Marshal(new(thrift.CompactProtocol), metadata) // writing to memory cannot fail
	return encoded
}
