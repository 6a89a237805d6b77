package bucket

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// Partition says which folders of dates there are.
type Partition string

// The choices.
const (
	Daily  Partition = "daily"
	Hourly Partition = "hourly"
	Flat   Partition = "flat"
)

func (p Partition) folder(stamp int64) string {
	return time.UnixMicro(stamp).UTC().Format(map[Partition]string{Daily: "2006-01-02/", Hourly: "2006-01-02/15/"}[p])
}

// end returns the first stamp of the next folder.
func (p Partition) end(stamp int64) int64 {
	length := map[Partition]int64{Daily: change.Day, Hourly: 3600 * change.Second}[p]
	if length == 0 {
		return math.MaxInt64
	}
	return (stamp/length + 1) * length
}

// namer gives names that sort by stamp, then by writer, then in the order in which it gave them. A marker sorts after
// the files of its stamp.
type namer struct {
	config    *Config
	extension string
	// run ends at random, so that no name recurs even if the state has been removed.
	run    string
	serial uint32
}

func newNamer(c *Config, epoch uint64) namer {
	n := namer{config: c, extension: "." + string(c.FileFormat), run: fmt.Sprintf("%010x%06x", epoch, rand.N(1<<24))}
	if c.Changefeed {
		n.extension = ".ndjson"
	}
	if c.FileFormat != Parquet {
		n.extension += map[Compression]string{Gzip: ".gz", Zstd: ".zst"}[c.Compression]
	}
	return n
}

func digitsOf(stamp int64) string {
	return fmt.Sprintf("%s%06d", time.UnixMicro(stamp).UTC().Format("20060102150405"), stamp%change.Second)
}

func (n *namer) next(s series, schema uint32, stamp int64) string {
	n.serial++
	date := n.config.Partition.folder(stamp)
	if n.config.Changefeed { // whose times go on with nanoseconds and a logical count
		return fmt.Sprintf("%s%s0000000000000-%s-1-1-%08x-%s-%x%s", date, digitsOf(stamp), n.run, n.serial, topicInName(s.topic), schema, n.extension)
	}
	return fmt.Sprintf("%s/%s%s-%s-%08x-%08x%s", folderOf(s), date, digitsOf(stamp), n.run, n.serial, schema, n.extension)
}

func (n *namer) marker(stamp int64) string {
	name := n.config.Partition.folder(stamp) + digitsOf(stamp)
	if n.config.Changefeed { // which resolves the last nanosecond of a reading of the commit clock
		return name + "9990000000000.RESOLVED"
	}
	return "_resolved/" + name + ".RESOLVED"
}

func folderOf(s series) string {
	switch {
	case s.topic != "":
		return "_topics/" + segment(s.topic, plainTopic)
	case s.table == change.MessageTable.TableName:
		return "_topics/_messages"
	}
	return segment(s.table.Schema, plainName) + "/" + segment(s.table.Name, plainName)
}

var changefeedName = regexp.MustCompile(`^\d{33}-[0-9a-f]{16}-1-1-[0-9a-f]{8}-(.*)-[0-9a-f]+\.ndjson`)

// seriesOf returns what the names of one table's files have in common.
func seriesOf(name string) string {
	if match := changefeedName.FindStringSubmatch(path.Base(name)); match != nil {
		return match[1]
	}
	parts := strings.SplitN(name, "/", 3)
	return path.Join(parts[:len(parts)-1]...)
}

var (
	plainName    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	plainTopic   = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]*[a-z0-9_-])?$`)
	kafkaTopic   = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	notInSegment = regexp.MustCompile(`[^\p{L}\p{N}_-]`)
)

// segment returns a part of a path that no other name gives, even where letter case is ignored. One that is not plain
// keeps what is safe to show, and gets a hash.
func segment(name string, plain *regexp.Regexp) string {
	const longest, shown = 128, 96
	if len(name) <= longest && plain.MatchString(name) {
		return name
	}
	safe, hash := strings.TrimLeft(notInSegment.ReplaceAllString(name, "_"), "_-"), sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(safe[:min(len(safe), shown)], ""), hash[:6])
}

// topicInName keeps a topic that the format has escaped, unless the name would be too long for a file.
func topicInName(topic string) string {
	if len(topic) <= 150 && kafkaTopic.MatchString(topic) {
		return topic
	}
	return segment(topic, plainName)
}

// shownColumns leaves out those that belong only to the key, whose values a mask may be hiding.
func shownColumns(row *change.Row) []change.Column {
	if row.View != nil {
		return row.Table.Columns[:len(row.View.Shown)]
	}
	return row.Table.Columns
}

// schemaOf names a version of a table by all that its files depend on, so it is the same in every run.
func schemaOf(row *change.Row) uint32 {
	if row == nil {
		return 0
	}
	hash := crc32.NewIEEE()
	for _, c := range shownColumns(row) {
		fmt.Fprintf(hash, "%q %q %d %d %d %d %t %t;", c.Name, c.SQLType, c.Type, c.Bits, c.Precision, c.Scale, c.Unchecked, c.Nullable)
	}
	fmt.Fprint(hash, row.Table.Key)
	return hash.Sum32()
}
