package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

const (
	earliest = "earliest"
	caughtUp = "caught-up"
)

var (
	leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)
	likeATime   = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ Tt]|$)`)
)

// parseDuration is time.ParseDuration with days, and without a sign.
func parseDuration(text string) (span time.Duration, err error) {
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if span, text = time.Duration(days)*24*time.Hour, m[2]; text == "" {
			return span, nil
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || span+rest < 0 {
		return 0, errBadValue
	}
	return span + rest, nil
}

// parsePoint leaves a position to the source. Any has a digit, which a mistyped word does not.
func parsePoint(text string, now time.Time) (change.Waypoint, error) {
	span, err := parseDuration(strings.TrimPrefix(text, "-"))
	switch {
	case err == nil && text[0] == '-':
		return change.Waypoint{Time: now.Add(-span)}, nil
	case err == nil:
		return change.Waypoint{}, errors.New("a time back from now has a minus sign, as in -2h")
	case likeATime.MatchString(text):
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00"} {
			if t, err := time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil && t.Year() > 1 {
				return change.Waypoint{Time: t}, nil
			}
		}
		return change.Waypoint{}, errors.New("write a time with its zone, as in 2026-03-01T12:00:00Z or 2026-03-01T14:00:00+02:00")
	case strings.HasPrefix(text, "-") || !strings.ContainsAny(text, "0123456789"):
		return change.Waypoint{}, errBadValue
	}
	return change.Waypoint{Position: text}, nil
}

// setWindow reads --start and --until.
func (f *feedFlags) setWindow(config *feed.Config) (err error) {
	now := time.Now()
	refuse := func(flag, text, words string) error {
		if errors.Is(err, errBadValue) {
			err = errors.New("use " + words + ", a time such as 2026-03-01T12:00:00Z or -2h, or a position")
		}
		return change.Configf("--%s %s is not a place to %s: %w", flag, secret.Mask(text), map[string]string{"start": "start", "until": "stop"}[flag], err)
	}
	switch config.Start = feed.StartAtPoint; {
	case f.Start == "" && !f.isOffline() && !strings.HasPrefix(f.From, "kafka:"):
		config.Start = feed.StartSnapshot
	case f.Start == feed.StartSnapshot, f.Start == feed.StartNow:
		config.Start = f.Start
	case f.Start != "" && f.Start != earliest:
		if config.From, err = parsePoint(f.Start, now); err != nil {
			return refuse("start", f.Start, "snapshot, now, earliest")
		}
	}
	if config.UntilCaughtUp = f.Until == caughtUp; f.Until != "" && f.Until != caughtUp {
		if config.Until, err = parsePoint(f.Until, now); err != nil {
			return refuse("until", f.Until, caughtUp)
		}
	}
	if !config.Until.Time.IsZero() && config.Until.Time.Before(config.From.Time) {
		return change.Configf("--until %s is before --start %s: give them the other way round", f.Until, f.Start)
	}
	return nil
}
