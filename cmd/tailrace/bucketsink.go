package main

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/cockroach"
	"github.com/tailrace-cdc/tailrace/sink/bucket"
	"github.com/tailrace-cdc/tailrace/sink/lines"
)

func setUpBucket(s *settings) setup[change.Sink] {
	c := &bucket.Config{FileFormat: bucket.JSONLines}
	return setup[change.Sink]{
		options: []option{
			{"file_format", "bucket", oneOf(&c.FileFormat, bucket.JSONLines, bucket.CSV, bucket.Parquet),
				"What the files hold: messages as JSON lines, or rows."},
			{"compression", "bucket", oneOf(&c.Compression, bucket.None, bucket.Gzip, bucket.Zstd).byDefault("`gzip`; `zstd` for Parquet; `none` for `cockroach`"),
				"How the files are compressed."},
			{"partition_format", "bucket", oneOf(&c.Partition, bucket.Daily, bucket.Hourly, bucket.Flat).byDefault("`daily`"),
				"The folders that files are put in."},
			{"file_size", "bucket", custom("SIZE (1KB to 1GB)", func(text string) error {
				var fits bool
				if c.FileSize, fits = parseSize(text, 1000, 1<<30); !fits {
					return errBadValue
				}
				return nil
			}).byDefault("`16MiB`"),
				"The size, after compression, past which a file is closed."},
			{"commit_interval", "bucket", duration(&c.Interval, "DURATION (10ms to 1h)", 10*time.Millisecond, time.Hour).byDefault("`10s`"),
				"The time between two commits. Each closes every open file."},
			{"unfit_values", "bucket", either(&c.UnfitAside, "reject", "aside"),
				"Whether a value that CSV or Parquet cannot hold is rejected, or set aside in the column `__unfit`."},
			{"lines", "bucket", oneOf(&s.lines, lines.Values, lines.Records),
				"Whether a line is a message's value, or a whole record with its topic, key and headers."},
		},
		prepare: s.prepareLines,
		build: func(f *feedFlags, config *feed.Config) (change.Sink, error) {
			if err := s.checkFileFormat(c, f); err != nil {
				return nil, err
			}
			if format, is := config.Format.(cockroach.Config); is {
				format.Sink = "cloudstorage"
				config.Format = format
			} else if c.FileFormat != bucket.JSONLines {
				config.Format = nil
			}
			c.Feed, c.Records, c.Changefeed, c.Timeout, c.Logger = f.Name, !s.valuesOnly, f.Format == "cockroach", s.timeout, s.logger
			return bucket.At(f.To, *c)
		},
	}
}

// checkFileFormat refuses what would have no effect on the files.
func (s *settings) checkFileFormat(c *bucket.Config, f *feedFlags) error {
	switch {
	case f.Format == "sql":
		return change.Configf("--format sql cannot go to a bucket, whose files are by table: use --to file:PATH")
	case c.FileFormat == bucket.JSONLines && c.UnfitAside:
		return change.Configf("--with unfit_values applies only to file_format=csv and parquet: leave it out")
	case c.FileFormat == bucket.JSONLines:
		return nil
	case f.Format != "json":
		return change.Configf("--with file_format=%s has columns of its own, and cannot go with --format %s: leave one out", c.FileFormat, f.Format)
	}
	if key := firstGiven(f.With, append(s.messageOptions(), option{key: "lines"})); key != "" {
		return change.Configf("--with %s shapes messages, and file_format=%s writes rows: leave it out", key, c.FileFormat)
	}
	return nil
}
