package bucket

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// content is the part of a file that depends on its format.
type content interface {
	// pending is the size of what is not yet in a block, and memory that of what is held for it.
	pending() int
	memory() int
	// flush makes a block of it. With busy, much more is expected.
	flush(busy bool)
	trailer() []byte
}

// series is what a run of files is about: a table, or a topic of messages that are about none.
type series struct {
	table change.TableName
	topic string
}

// file is an open one. Its content is one of text and parquet.
type file struct {
	series series
	name   string
	table  *change.Table
	schema uint32
	// until is where its partition ends.
	until int64

	out     *blocks
	content content
	text    *textFile
	parquet *parquetFile
	layout  *rowLayout
}

// About the memory of an empty file, of each of its columns, and of a column's metadata in a Parquet row group.
const fileOverhead, columnOverhead, chunkOverhead = 512, 128, 512

func (f *file) memory() int64 {
	size := fileOverhead + f.content.memory()
	if f.layout != nil {
		size += columnOverhead * len(f.layout.columns)
	}
	if f.parquet != nil {
		size += chunkOverhead * len(f.layout.columns) * len(f.parquet.groups)
	}
	return int64(size) + f.out.size.Load()
}

// files holds a writer's open files, one for each series, within a budget of memory.
type files struct {
	config *Config
	namer  namer
	stager *stager

	open   map[series]*file
	recent *file
	closed []staged

	// A new file is stamped with the clock of its first row, but never before stamp and always after resolved.
	stamp, resolved int64
	// block is the size at which content is flushed.
	block int
	// grown is about how much has been added since the budget was checked.
	grown int
}

func newFiles(c *Config, claim manifest, s *stager) files {
	block := textBlock
	if c.FileFormat == Parquet {
		block = rowGroupSize
	}
	return files{
		config: c, namer: newNamer(c, claim.Sequence), stager: s, open: map[series]*file{},
		stamp: claim.Stamp, resolved: claim.Resolved, block: int(min(int64(block), c.FileSize)),
	}
}

// of returns the file for a change, which is to be followed by wrote. The row is nil for a message without a table.
func (fs *files) of(row *change.Row, topic string, clock int64) *file {
	var table *change.Table
	if row != nil {
		table = row.Table
	}
	if f := fs.recent; f != nil && f.table == table && f.series.topic == topic && clock < f.until {
		return f
	}
	key := series{topic: topic}
	if row != nil {
		key.table = table.TableName
	}
	f := fs.open[key]
	if f != nil && (clock >= f.until || f.table != table && f.schema != schemaOf(row)) {
		fs.close(f)
		f = nil
	}
	if f == nil {
		f = fs.start(key, row, clock)
	}
	f.table, fs.recent = table, f
	return f
}

func (fs *files) start(key series, row *change.Row, clock int64) *file {
	fs.stamp, fs.grown = max(clock, fs.stamp, fs.resolved+1), fs.grown+fileOverhead
	f := &file{series: key, schema: schemaOf(row), until: fs.config.Partition.end(fs.stamp), out: new(blocks)}
	f.name = fs.namer.next(key, f.schema, fs.stamp)
	if fs.config.FileFormat != JSONLines {
		f.layout = newRowLayout(row, fs.config)
	}
	if fs.config.FileFormat == Parquet {
		f.parquet = newParquetFile(f.layout, fs.config.Compression, f.out)
		f.content = f.parquet
	} else {
		f.text = newTextFile(fs.config.Compression, f.out)
		f.content = f.text
	}
	f.out.trailer, fs.open[key] = f.content.trailer, f
	return f
}

// wrote takes the size that the file's pending content had before.
func (fs *files) wrote(f *file, before int) {
	now := f.content.pending()
	if fs.grown += now - before; now < fs.block {
		return
	}
	if f.content.flush(true); int64(fs.block) == fs.config.FileSize {
		f.out.pending.Wait() // or so small a file would grow to several times its size
	}
	if f.out.size.Load() >= fs.config.FileSize {
		fs.close(f)
	}
}

// close stages a file, unless every row that it was opened for has been rejected.
func (fs *files) close(f *file) {
	delete(fs.open, f.series)
	if fs.recent = nil; f.layout != nil && f.layout.rows == 0 {
		return
	}
	size := f.out.size.Load() + int64(f.content.pending())
	if f.content.pending() > 0 {
		f.content.flush(false)
	}
	fs.closed = append(fs.closed, staged{fs.stager.stage(f.out, size), f.name, size})
}

// closeAll returns the files that were closed since it was last called, in the order of their names.
func (fs *files) closeAll() []staged {
	for _, f := range fs.open {
		fs.close(f)
	}
	closed := fs.closed
	fs.closed = nil
	slices.SortFunc(closed, func(a, b staged) int { return cmp.Compare(a.Name, b.Name) })
	return closed
}

// keepToBudget compresses what the largest files have pending or, where that would gain little, closes them.
func (fs *files) keepToBudget() {
	const checkEvery, leastBlock = 1 << 20, 2 << 10
	if fs.grown < checkEvery {
		return
	}
	fs.grown = 0
	budget, held := max(48<<20, 2*fs.config.FileSize), int64(0)
	for _, f := range fs.open {
		held += f.memory()
	}
	if held <= budget {
		return
	}
	sizes := make(map[*file]int64, len(fs.open))
	for _, f := range fs.open {
		sizes[f] = f.memory()
	}
	for _, f := range slices.SortedFunc(maps.Keys(sizes), func(a, b *file) int { return cmp.Compare(sizes[b], sizes[a]) }) {
		if held <= budget*3/4 {
			return
		}
		pending := f.content.pending()
		if fs.config.Compression != None && pending >= max(leastBlock, fs.block/256) && int64(f.content.memory()) > sizes[f]/4 {
			held -= int64(f.content.memory() - pending/4)
			f.content.flush(false)
		} else {
			held -= sizes[f]
			fs.close(f)
		}
	}
}
