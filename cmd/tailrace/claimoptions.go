package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/canal"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

// claimOptions say what becomes of a record that is too large for its topic, in any format.
func (s *settings) claimOptions() []option {
	c := &s.kafka.ClaimCheck
	return []option{
		{"large-message-handle-option", "kafka", either(&s.claims, "none", "claim-check"),
			"What becomes of a record that is too large for its topic. With `none` it is rejected."},
		{"claim-check-storage-uri", "kafka", parsed("file:FOLDER|BUCKET", &c.Folder, kafka.ParseStorage),
			"Where such records are stored."},
		{"claim-check-raw-value", "kafka", boolean(&c.RawValue),
			"Whether only the value is stored, as it is."},
	}
}

func (s *settings) finishClaimCheck(format change.Format) error {
	c := &s.kafka.ClaimCheck
	switch f, isCanal := format.(canal.Config); {
	case s.claims != (c.Folder != "") || c.RawValue && !s.claims:
		return change.Configf("a claim check takes both --with large-message-handle-option=claim-check and --with claim-check-storage-uri=file:///FOLDER: give both, or no claim-check option")
	case s.claims && isCanal && !f.Extension:
		return change.Configf("the claim check of --format canal is in _tidb: add --with enable-tidb-extension")
	}
	c.Format, _ = format.(change.PointerFormat)
	return nil
}
