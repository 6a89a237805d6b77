package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Tuning is CockroachDB's webhook_sink_config.
type Tuning struct {
	// Flush bounds a batch, and says how long its first message may wait for others.
	Flush struct {
		Messages, Bytes uint32
		Frequency       span
	}
	Retry struct {
		Max     retries
		Backoff span
	}
}

// ParseTuning reads the JSON that CockroachDB takes.
func ParseTuning(text string) (t Tuning, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&t); err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		return t, fmt.Errorf(`%w: write some of {"Flush":{"Messages":100,"Bytes":65536,"Frequency":"1s"},"Retry":{"Max":"inf","Backoff":"500ms"}}`, err)
	}
	return t, nil
}

type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if *s = span(parsed); err != nil || parsed < 0 || parsed > time.Hour {
		return fmt.Errorf("%q is not a duration of up to an hour", text)
	}
	return nil
}

// retries is 0 for no limit.
type retries uint32

func (r *retries) UnmarshalJSON(text []byte) error {
	word := strings.Trim(string(text), `"`)
	if strings.EqualFold(word, "inf") {
		*r = 0
		return nil
	}
	n, err := strconv.ParseUint(word, 10, 32)
	if *r = retries(n); err != nil || n == 0 {
		return fmt.Errorf(`%s is not a number of retries from 1 up, or "inf"`, text)
	}
	return nil
}
