package definition

import (
	"net/url"
	"slices"
	"strings"
)

// LocalPath is a file or folder that a feed reads or writes.
type LocalPath struct {
	// Key is from, to, state or an option's key.
	Key, Path string
}

// LocalPaths lists the files and folders that a resolved feed names, a Unix socket's folder among them.
func (f Feed) LocalPaths() []LocalPath {
	paths := slices.Concat(pathsInURL("from", f.From), pathsInURL("to", f.To))
	if f.State != "" {
		paths = append(paths, LocalPath{"state", f.State})
	}
	for _, pair := range f.With {
		key, value, _ := CutOption(pair)
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case !pathKey.MatchString(key) && !urlKey.MatchString(key):
		case isURL(value) && (urlKey.MatchString(key) || strings.HasSuffix(key, "archive")):
			paths = append(paths, pathsInURL(key, value)...)
		default:
			paths = append(paths, LocalPath{key, value})
		}
	}
	return paths
}

func isURL(text string) bool {
	return strings.Contains(text, "://") || strings.HasPrefix(text, "file:") || text == "-"
}

func pathsInURL(key, text string) (paths []LocalPath) {
	switch scheme, rest, _ := strings.Cut(text, ":"); {
	case scheme == "binlog" && strings.Contains(rest, "://"):
		return pathsInURL(key, rest)
	case scheme == "file" || scheme == "binlog":
		return []LocalPath{{key, strings.TrimPrefix(rest, "//")}}
	}
	_, query, _ := strings.Cut(text, "?")
	parameters, _ := url.ParseQuery(query)
	for name, values := range parameters {
		for _, value := range values {
			for part := range strings.SplitSeq(value, ",") {
				if name == "host" && strings.HasPrefix(part, "/") {
					paths = append(paths, LocalPath{key, part})
				}
			}
			if pathKey.MatchString(name) {
				paths = append(paths, LocalPath{key, value})
			}
		}
	}
	return paths
}
