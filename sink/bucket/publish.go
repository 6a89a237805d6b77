package bucket

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// publish gives a committed manifest's files their names: those of one table in order, and the marker last.
// When recovering, it passes over those that have theirs already.
func (s *Sink) publish(ctx context.Context, m manifest, recovering bool) error {
	byTable := map[string][]staged{}
	for _, file := range m.Files {
		table := seriesOf(file.Name)
		byTable[table] = append(byTable[table], file)
	}
	err := forEach(ctx, slices.Collect(maps.Values(byTable)), func(ctx context.Context, files []staged) error {
		slices.SortFunc(files, func(a, b staged) int { return strings.Compare(a.Name, b.Name) })
		for _, file := range files {
			if err := s.publishFile(ctx, file, recovering); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = s.store.settle(ctx)
	}
	if err != nil || m.Marker == nil {
		return err
	}
	return s.publishFile(ctx, *m.Marker, recovering)
}

func (s *Sink) publishFile(ctx context.Context, file staged, recovering bool) error {
	if recovering {
		if done, err := s.store.has(ctx, file.Name); done || err != nil {
			return err
		}
	}
	err := s.store.do(ctx, "publish", file.Name, file.Size, func(ctx context.Context) error {
		return s.store.folder.Move(ctx, objectFolder+"/"+file.Object, file.Name)
	})
	if !isMissing(err) {
		return err
	}
	// Another process may be publishing the same commit.
	if done, err := s.store.has(ctx, file.Name); done || err != nil {
		return err
	}
	const fix = "let nothing else remove what is under " + stateFolder + ", and run `tailrace recopy` for the file's table"
	if !recovering {
		return fmt.Errorf("%s was removed from %s before it was published: %s", file.Name, s.config.Location, fix)
	}
	s.config.Logger.Warn("a file of the last commit is gone; unless a reader has taken it, "+fix, "file", file.Name)
	return nil
}
