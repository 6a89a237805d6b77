package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
)

// Permissions is what a feed that comes through the API may use of this machine. The zero value is nothing.
type Permissions struct {
	// Env holds globs over the names of variables.
	Env []string
	// Read and Write hold folders. One that may be written may be read.
	Read, Write []string
	// Cloud allows what signs in as the machine does: buckets, and IAM for databases and brokers.
	Cloud bool
}

func (s *Server) resolverFor(e Entry) definition.Resolver {
	if e.File != "" {
		return definition.Local
	}
	return s.confinedResolver(nil, nil)
}

// confinedResolver also reads the variables and files that are lent.
func (s *Server) confinedResolver(variables, files []string) definition.Resolver {
	return definition.Resolver{
		Env: func(name string) (string, bool, error) {
			allowed := slices.ContainsFunc(s.config.Allow.Env, func(glob string) bool {
				matches, _ := path.Match(glob, name)
				return matches && name != TokenVariable
			})
			if !allowed && !slices.Contains(variables, name) {
				return "", false, errors.New("a feed from the API may not read this variable: start the server with --allow-env and its name")
			}
			return definition.Local.Env(name)
		},
		ReadFile: func(path string) ([]byte, error) {
			if !slices.Contains(files, path) {
				if err := s.checkPath(path, false); err != nil {
					return nil, err
				}
			}
			return definition.Local.ReadFile(path)
		},
	}
}

// TokenVariable may hold the server's token. No feed from the API can read it.
const TokenVariable = "TAILRACE_TOKEN" //nolint:gosec // a name

// confine refuses a feed that reaches past its permissions. It returns one that picks up no credentials of the machine's,
// and the resolver with which to build that once it has the server's defaults.
func (s *Server) confine(f definition.Feed) (definition.Feed, definition.Resolver, error) {
	resolver := s.confinedResolver(nil, nil)
	plain, err := f.Resolve(resolver)
	if err == nil {
		err = cmp.Or(s.checkPaths(plain), s.checkEnds(plain))
	}
	if err != nil {
		return f, resolver, err
	}
	f.With = slices.Clone(f.With)
	f.From, f.To = f.From+withoutAmbient(plain.From), f.To+withoutAmbient(plain.To)
	for i, pair := range plain.With {
		_, value, _ := definition.CutOption(pair)
		if suffix := withoutAmbient(strings.TrimSpace(value)); suffix != "" {
			f.With[i] = strings.TrimSpace(f.With[i]) + suffix
		}
	}
	if f.To == "" {
		resolver, err = s.lendDefaults(plain)
	}
	return f, resolver, err
}

func (s *Server) checkPaths(f definition.Feed) error {
	paths := f.LocalPaths()
	for _, option := range values(f) {
		if slices.Contains(s.config.PathOptions, option[0]) {
			paths = append(paths, definition.LocalPath{Key: option[0], Path: option[1]})
		}
	}
	for _, local := range paths {
		if local.Key == "state" {
			return change.Configf("state: a feed from the API keeps its state in the server's folder: leave it out")
		}
		// Whatever is not known to be only read may be written.
		writes := !readKey.MatchString(local.Key)
		if local.Key == "to" {
			writes = strings.HasPrefix(f.To, "file:")
		}
		if err := s.checkPath(local.Path, writes); err != nil {
			return blame(f, local.Key, err)
		}
	}
	return nil
}

var readKey = regexp.MustCompile(`^(from|schema|archive)$|\.location$|token\.endpoint\.url$|nats\.credentials$`)

// blame names a connector's own property, if it can.
func blame(f definition.Feed, key string, err error) error {
	return &definition.PropertyError{Property: cmp.Or(f.Origins[key], key), Err: err}
}

// checkPath gives the same refusal whether or not a file exists. The server's own folders are never allowed: a feed could
// read the others' secrets there, or write a feed that is trusted.
func (s *Server) checkPath(name string, writes bool) error {
	roots, verb := slices.Concat(s.config.Allow.Write, s.config.Allow.Read), "read"
	if writes {
		roots, verb = s.config.Allow.Write, "write"
	}
	target, err := realPath(name)
	within := func(root string) bool {
		root, err := realPath(root)
		return err == nil && isWithin(target, root)
	}
	overlaps := func(own string) bool {
		if own == "" {
			return false
		}
		own, err := realPath(own)
		return err != nil || holds(own, target) || holds(target, own)
	}
	// The system follows a link before it goes up from it, and Clean does not.
	if err != nil || slices.Contains(strings.Split(name, "/"), "..") || !slices.ContainsFunc(roots, within) {
		return fmt.Errorf("a feed from the API may not %s this path: use one without .. in a folder that the server is given with --allow-%[1]s", verb)
	} else if slices.ContainsFunc([]string{s.config.Dir, s.config.Defaults.State, s.config.Folder}, overlaps) {
		return fmt.Errorf("a feed from the API may not %s the server's own folders: use another path", verb)
	}
	return nil
}

func isWithin(path, root string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

// holds also knows a folder by another name, such as one in other letter case on macOS.
func holds(folder, path string) bool {
	if info, err := os.Stat(folder); err == nil {
		for above := path; above != filepath.Dir(above); above = filepath.Dir(above) {
			if other, err := os.Stat(above); err == nil && os.SameFile(info, other) {
				return true
			}
		}
	}
	return isWithin(path, folder)
}

// realPath follows the links in as much of a path as exists. It fails at one that leads nowhere, through which a file could be made.
func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return filepath.EvalSymlinks(name)
	}
	parent, err := realPath(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

var (
	// databaseURL takes only what every parser reads alike: a user, then hosts on the network, and parameters with plain names.
	databaseURL = regexp.MustCompile(`^(?:postgres|postgresql|mysql)://[^\s/?#@:]+(:[^\s/?#@]*)?@` + hostForm + `(?:,` + hostForm + `)*` +
		`(/[^\s?#@]*)?(?:\?[a-z_-]+=[^\s&#@]*(?:&[a-z_-]+=[^\s&#@]*)*)?$`)
	isDatabase = regexp.MustCompile(`^(postgres|postgresql|mysql):`)
	isBucket   = regexp.MustCompile(`(?i)^(binlog:)?(s3|gs|azblob)://`)
)

const hostForm = `(?:[A-Za-z0-9_][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\])(?::\d+)?`

// values returns the feed's two ends and its options, each as a key and a value.
func values(f definition.Feed) [][2]string {
	all := [][2]string{{"from", f.From}, {"to", f.To}}
	for _, pair := range f.With {
		key, value, _ := definition.CutOption(pair)
		all = append(all, [2]string{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return all
}

func (s *Server) checkEnds(f definition.Feed) error {
	for _, pair := range values(f) {
		var refusal string
		switch key, value := pair[0], pair[1]; {
		case value == "-" && (key == "to" || key == "dead-letter"):
			refusal = "may not write to the server's standard output: give another sink"
		case !s.config.Allow.Cloud && (isBucket.MatchString(value) || definition.UsesAWSIdentity(key, value)):
			refusal = "may not sign in to a cloud as this machine: start the server with --allow-cloud"
		case !isDatabase.MatchString(value):
		case !databaseURL.MatchString(value) || slices.ContainsFunc([]string{"host", "hostaddr", "user", "service", "servicefile"}, parameters(value).Has):
			refusal = "must name its database as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # @ or space percent-encoded, and with no host, user or service parameter"
		case strings.HasPrefix(value, "mysql") && databaseURL.FindStringSubmatch(value)[1] == "" && os.Getenv("MYSQL_PWD") != "":
			refusal = "may not use the server's MYSQL_PWD: put a password in the URL, or only the colon if there is none"
		}
		if refusal != "" {
			return blame(f, pair[0], errors.New("a feed from the API "+refusal))
		}
	}
	return nil
}

func parameters(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	parsed, _ := url.ParseQuery(query) // the end that takes the URL reports one that is malformed
	return parsed
}

// withoutAmbient returns the parameters to add to a PostgreSQL URL, so that the PG* variables and the home folder fill in none of it.
func withoutAmbient(address string) string {
	parts := databaseURL.FindStringSubmatch(address)
	if parts == nil || strings.HasPrefix(address, "mysql") {
		return ""
	}
	blanks, given := []string{"passfile", "sslcert", "sslkey", "sslpassword", "application_name"}, parameters(address)
	if len(parts[1]) <= len(":") {
		blanks = append(blanks, "password")
	}
	if len(parts[2]) <= len("/") && !given.Has("database") {
		blanks = append(blanks, "dbname")
	}
	if os.Getenv("PGOPTIONS") != "" { // a pooler refuses this parameter, even if it is empty
		blanks = append(blanks, "options")
	}
	suffix := strings.Join(append(slices.DeleteFunc(blanks, given.Has), ""), "=&")
	if suffix = strings.TrimSuffix(suffix, "&"); suffix == "" {
		return ""
	} else if strings.Contains(address, "?") {
		return "&" + suffix
	}
	return "?" + suffix
}

// lendDefaults returns the resolver for a feed that delivers to the server's own sink, with the server's credentials for
// that. Since an option for Kafka or a registry holds for every one that a feed names, it may name no other.
func (s *Server) lendDefaults(f definition.Feed) (definition.Resolver, error) {
	var variables, files []string
	defaults, err := s.config.Defaults.Resolve(definition.Resolver{
		Env: func(name string) (string, bool, error) {
			variables = append(variables, name)
			return definition.Local.Env(name)
		},
		ReadFile: func(path string) ([]byte, error) {
			files = append(files, path)
			return definition.Local.ReadFile(path)
		},
	})
	if err != nil {
		return definition.Resolver{}, fmt.Errorf("the server's --to or --with: %w", err)
	}
	hasCredentials := slices.ContainsFunc(values(defaults)[2:], func(option [2]string) bool {
		return definition.IsSecret(option[0]) || strings.HasSuffix(option[0], ".location") || definition.UsesAWSIdentity(option[0], option[1])
	})
	ours := addresses(defaults)
	lend := func(variable string, isUsed bool) {
		if isUsed && os.Getenv(variable) != "" {
			variables, hasCredentials = append(variables, variable), true
		}
	}
	lend("KAFKA_PASSWORD", strings.HasPrefix(defaults.To, "kafka://"))
	for _, variable := range []string{"WEBHOOK_SECRET", "WEBHOOK_HEADER", "WEBHOOK_AUTH_HEADER"} {
		lend(variable, strings.HasPrefix(strings.TrimPrefix(defaults.To, "webhook-"), "http"))
	}
	for _, variable := range []string{"NATS_PASSWORD", "NATS_TOKEN", "NATS_CREDS"} {
		lend(variable, strings.HasPrefix(defaults.To, "nats://"))
	}
	lend("SCHEMA_REGISTRY_USER_INFO", slices.ContainsFunc(ours, func(a address) bool { return a.key == "schema.registry.url" }))
	lettersShare := slices.Contains(values(f), [2]string{"dead-letter", defaults.To})
	for _, option := range values(f) {
		key := option[0]
		if lettersShare { // they begin with the sink's login
			key = strings.TrimSpace(strings.TrimPrefix(key, "dead-letter."))
		}
		if hasCredentials && signInKey.MatchString(key) && !slices.Contains(values(defaults), option) {
			return definition.Resolver{}, blame(f, option[0], errors.New("it would change how the server's own credentials are used: leave it out, or give the feed a to of its own"))
		}
	}
	for _, theirs := range addresses(f) {
		alike := slices.DeleteFunc(slices.Clone(ours), func(a address) bool { return a.family() != theirs.family() })
		if hasCredentials && len(alike) > 0 && !slices.ContainsFunc(alike, func(a address) bool { return a.place == theirs.place }) {
			return definition.Resolver{}, blame(f, theirs.key, fmt.Errorf("it would get the credentials that the server has for %s: name that, or give the feed a to of its own", alike[0].place))
		}
	}
	return s.confinedResolver(variables, files), nil
}

var signInKey = regexp.MustCompile(`^(sasl|security|ssl|https)\.`)

// address is a server that a feed connects to.
type address struct {
	key string
	// place is a URL without its user, path and parameters, but for those that name another server.
	place string
}

func (a address) family() string {
	scheme, _, _ := strings.Cut(a.place, ":")
	return strings.TrimSuffix(strings.TrimPrefix(scheme, "webhook-"), "s")
}

var (
	authority  = regexp.MustCompile(`([\w+-]+://)(?:[^/?#]*@)?([^/?#]*)`)
	listOfURLs = regexp.MustCompile(`registry(\.url)?$`)
)

func addresses(f definition.Feed) (all []address) {
	for _, pair := range values(f) {
		// A client may take an item of a list for a host, even without a scheme.
		for item := range strings.SplitSeq(pair[1], ",") {
			if listOfURLs.MatchString(pair[0]) && !strings.HasPrefix(strings.TrimSpace(item), "http://") && !strings.HasPrefix(strings.TrimSpace(item), "https://") {
				all = append(all, address{pair[0], "http://" + item})
			}
		}
		for _, m := range authority.FindAllStringSubmatch(pair[1], -1) {
			query := parameters(pair[1])
			all = append(all, address{pair[0], strings.Join(slices.Concat([]string{m[1] + m[2]}, query["host"], query["port"], query["endpoint"]), " ")})
		}
	}
	return all
}
