package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

const folderPause = time.Second

var feedExtensions = []string{".yaml", ".yml", ".json", ".properties"}

// folder makes the entries follow the operator's files. It polls, which also sees the symbolic links that Kubernetes swaps.
type folder struct {
	*Server
	// files has each file as the last look found it.
	files map[string]*feedFile
	// warned is the last complaint about the folder itself.
	warned string
}

type feedFile struct {
	// info is nil once the file has gone.
	info fs.FileInfo
	// taken says that the entries are in step with it.
	taken bool
	// warned is the last complaint about it.
	warned string
}

func (s *Server) followFolder(ctx context.Context) error {
	select {
	case <-s.supervisor.loaded:
	case <-ctx.Done():
		return nil
	}
	// In a cluster another node may have the folder. A server that is alone has lost it.
	if _, isAlone := s.config.Store.(*Local); s.config.Folder == "" && !isAlone {
		close(s.ready)
		return nil
	}
	f := &folder{Server: s, files: map[string]*feedFile{}}
	for _, e := range s.config.Store.Entries() {
		if e.File != "" {
			f.files[e.File] = &feedFile{}
		}
	}
	f.look(ctx, true)
	close(s.ready)
	for s.config.Folder != "" && retry.Pause(ctx, folderPause) {
		f.look(ctx, false)
	}
	return nil
}

// look acts on a file only once it is as the look before found it, so never on one that an editor is still writing or replacing.
func (f *folder) look(ctx context.Context, first bool) {
	found, err := f.list()
	if f.complain(&f.warned, err); err != nil {
		return
	}
	for name := range found {
		if f.files[name] == nil {
			f.files[name] = &feedFile{}
		}
	}
	// The files that have gone come first, since another may now have a feed of theirs.
	for _, gone := range []bool{true, false} {
		for _, name := range sortedKeys(f.files) {
			file, info := f.files[name], found[name]
			if (info == nil) != gone {
				continue
			} else if !isUnchanged(file.info, info) {
				if file.info, file.taken = info, false; !first {
					continue
				}
			}
			if !file.taken {
				err := f.take(ctx, name, gone)
				file.taken = err == nil
				f.complain(&file.warned, err)
			}
			if gone && file.taken {
				delete(f.files, name)
			}
		}
	}
}

func isUnchanged(a, b fs.FileInfo) bool {
	return a == nil && b == nil || os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (f *folder) complain(last *string, err error) {
	if err == nil {
		*last = ""
	} else if err.Error() != *last {
		*last = err.Error()
		f.config.Logger.Error("the feeds are not as the folder has them", "cause", err)
	}
}

func (f *folder) list() (map[string]fs.FileInfo, error) {
	if f.config.Folder == "" {
		return nil, nil
	}
	files, err := os.ReadDir(f.config.Folder)
	found := map[string]fs.FileInfo{}
	for _, file := range files {
		if name := file.Name(); !strings.HasPrefix(name, ".") && slices.Contains(feedExtensions, strings.ToLower(filepath.Ext(name))) {
			if info, err := os.Stat(filepath.Join(f.config.Folder, name)); err == nil && info.Mode().IsRegular() {
				found[name] = info
			}
		}
	}
	return found, err
}

var errUnchanged = errors.New("the entry is as it should be")

// take brings the entries into step with one file. One that cannot be read leaves its feed running as it was.
func (f *folder) take(ctx context.Context, file string, gone bool) error {
	var next Entry
	if !gone {
		next = f.read(file)
	}
	for _, old := range f.config.Store.Entries() {
		if old.File != file || old.Name == next.Name {
			continue
		} else if next.Fault != "" {
			next.Name = old.Name
		} else if err := f.remove(ctx, old.Name); err != nil {
			return err
		}
	}
	if gone {
		return nil
	}
	err := f.config.Store.Update(ctx, next.Name, func(old *Entry) (*Entry, error) {
		switch e := next; {
		case old == nil:
			return revised(e), nil
		case old.File != file:
			return nil, fmt.Errorf("%s is passed over, since there is another feed named %s: give it another name", file, next.Name)
		case old.Fault == e.Fault && (e.Fault != "" || bytes.Equal(old.Text, e.Text)):
			return nil, errUnchanged
		case old.Text != nil && (e.Fault != "" || bytes.Equal(old.Text, e.Text)):
			old.Fault = e.Fault
			return old, nil
		default:
			e.Wanted, e.Revision = old.Wanted, old.Revision
			return revised(e), nil
		}
	})
	if errors.Is(err, errUnchanged) {
		return nil
	} else if err == nil && next.Fault != "" {
		f.config.Logger.Error("a feed's file cannot be read", "feed", next.Name, "cause", next.Fault)
	}
	return err
}

// read names a feed after its file unless that gives a name.
func (f *folder) read(file string) Entry {
	e := Entry{Name: strings.TrimSuffix(file, filepath.Ext(file)), File: file, Wanted: Running, Config: map[string]string{}}
	text, err := definition.ReadLimited(filepath.Join(f.config.Folder, file))
	var own definition.Feed
	var properties map[string]string
	if err == nil {
		own, properties, err = definition.Decode(file, text)
	}
	if err == nil && properties == nil {
		properties = propertiesOf(own)
	}
	if name := strings.TrimSpace(properties["name"]); err == nil && name != "" {
		if err = checkName(name); err == nil {
			e.Name = name
		}
	}
	if err != nil {
		e.Fault = file + ": " + err.Error()
		return e
	}
	e.Config, e.Text, properties["name"] = properties, text, e.Name
	return e
}
