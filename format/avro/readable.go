package avro

import "errors"

// ErrUnreadable is why a format in Avro is no change.ReadableFormat.
var ErrUnreadable = errors.New("messages in Avro are not read back")
