package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

var sharedS3 = shared(testserver.StartS3)

// bucketFeed writes to a local folder or, if it has a store, to a prefix there.
type bucketFeed struct {
	*feed
	dir   string
	store *testserver.S3
}

func folderFeed(db *database, flags ...string) bucketFeed {
	f := bucketFeed{feed: fileFeed(db), dir: filepath.Join(db.t.TempDir(), "out")}
	f.to, f.flags = "file:"+f.dir+"/", append(with("commit_interval=50ms"), flags...)
	return f
}

func s3Feed(db *database, flags ...string) bucketFeed {
	f := folderFeed(db, flags...)
	f.store = sharedS3(db.t)
	f.to, f.env = f.store.URL(f.name), f.store.Env()
	return f
}

// files returns, in name order, the paths of those under a subfolder.
func (f bucketFeed) files(subfolder string) (paths []string) {
	f.t.Helper()
	root := filepath.Join(f.dir, subfolder)
	if f.store != nil {
		root = f.t.TempDir()
		must(f.t, f.store.Download(path.Join(f.name, subfolder), root))
	}
	must(f.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	slices.Sort(paths)
	return paths
}

// asFile gathers a table's files of records, and returns a feed that reads them as a file's.
func (f bucketFeed) asFile(table string) *feed {
	f.t.Helper()
	var all bytes.Buffer
	for _, path := range f.files(f.db.schema() + "/" + table) {
		unzipped, err := gzip.NewReader(bytes.NewReader(fileContent(f.t, path)))
		must(f.t, err)
		_, err = all.ReadFrom(unzipped)
		must(f.t, err)
	}
	must(f.t, os.WriteFile(f.file, all.Bytes(), 0o600))
	return f.feed
}

// via puts a proxy before the store, which may alter its replies or lose them.
func (f bucketFeed) via(answer func(*http.Response) error) {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", f.store.Addr() },
		ModifyResponse: answer,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	f.t.Cleanup(server.Close)
	f.to = strings.Replace(f.store.URL(f.name), "http://"+f.store.Addr(), server.URL, 1)
}

func TestBucketKillsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQLGTID(t)} {
		db := newDatabase(t, server)
		db.exec("create table accounts (id int primary key, version int not null, filler text)")
		if db.isPostgres() {
			db.exec("alter table accounts replica identity full")
		}
		flags := with("lines=records", "file_size=20KB")
		local, remote, parquet := folderFeed(db, flags...), s3Feed(db, flags...), folderFeed(db, with("file_format=parquet")...)
		feeds := []*feed{local.catchUp(), remote.catchUp(), parquet.catchUp()}
		stop := startWriters(t, db)
		interrupt(t, feeds, 8, (*process).kill)
		want := stop()
		for _, f := range []bucketFeed{local, remote} {
			f.catchUp()
			f.asFile("accounts").expectHistory(want)
			if left := f.files("_tailrace"); len(left) > 4 {
				t.Errorf("more is left than a manifest and the dictionary: %q", left)
			}
		}
		parquet.catchUp()
		rows := parquet.duck("accounts", "select id, string_agg(__op || version, ' ' order by __clock, __step) from t group by id")
		for _, row := range rows {
			id, _ := strconv.Atoi(row[0])
			if events := strings.ReplaceAll(strings.Join(want[id], " "), " tombstone", ""); row[1] != events {
				t.Fatalf("key %d has %q in Parquet, want %q", id, row[1], events)
			}
		}
		if len(rows) != len(want) {
			t.Errorf("Parquet has %d keys, want %d", len(rows), len(want))
		}
	}
}

func TestBucketServesEveryVerbAndFencesAFrozenProcess(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQLGTID(t))
	db.exec(pgTable, "insert into t values (1)")
	f := s3Feed(db, with("lines=records")...)
	f.flags = append(f.flags, "--tables", db.name+".t")
	f.do("check").exits(0)
	if left := f.files(""); len(left) > 0 {
		t.Errorf("check has left %q", left)
	}
	f.catchUp().do("recopy", "t").exits(0)
	if s := f.status(0); len(s.Requests) != 1 {
		t.Errorf("the requests are %+v", s.Requests)
	}
	want := slices.Concat(truncated, copied(1, 1))
	f.catchUp().catchUp()
	f.asFile("t").expect(want...)

	frozen := f.start().awaitStreaming()
	frozen.signal(syscall.SIGSTOP)
	db.exec("insert into t values (2)")
	f.catchUp().catchUp()
	frozen.signal(syscall.SIGCONT)
	frozen.exits(1, "another process has taken over")
	f.do("run", "--name", "other").exits(2, "holds the feed", f.name)

	f.drop().exits(0)
	f.catchUp()
	db.exec("insert into t values (3)")
	f.catchUp()
	f.asFile("t").expect(append(want, inserted(2, 3)...)...)
	if _, err := os.Stat(f.state); err == nil {
		t.Error("the feed has used the state folder")
	}
}

func TestBucketFaultsAreExplainedAndLoseNothing(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := s3Feed(db, with("lines=records")...)
	answerWith := func(r *http.Response, status int, code string) {
		r.StatusCode, r.Body = status, io.NopCloser(strings.NewReader("<Error><Code>"+code+"</Code><Message>"+code+"</Message></Error>"))
		r.Header.Del("Content-Length")
	}
	for status, fault := range map[int]string{http.StatusOK: "ignores conditional writes", http.StatusNotImplemented: "lacks conditional writes"} {
		f.via(func(r *http.Response) error {
			if r.StatusCode == http.StatusPreconditionFailed {
				answerWith(r, status, "NotImplemented")
			}
			return nil
		})
		f.attempt().exits(2, fault)
		f.expectProblems("error store")
	}
	f.to = strings.Replace(f.store.URL(f.name), "s3://bucket", "s3://absent", 1)
	f.attempt().exits(2, "bucket does not exist")
	f.to, f.env = f.store.URL(f.name), append(f.store.Env(), "AWS_SECRET_ACCESS_KEY=wrong")
	f.attempt().exits(2, "check the credentials")

	var full, down atomic.Bool
	var manifests atomic.Int64
	f.env = f.store.Env()
	f.via(func(r *http.Response) error {
		switch write := r.Request.Method == http.MethodPut; {
		case down.Load(), write && strings.Contains(r.Request.URL.Path, "/commit-") && manifests.Add(1)%3 == 0:
			return errors.New("the reply is lost")
		case write && full.Load() && strings.Contains(r.Request.URL.Path, "/objects/"):
			answerWith(r, http.StatusInsufficientStorage, "StorageFull")
		}
		return nil
	})
	run := f.start().awaitStreaming()
	down.Store(true)
	db.exec("insert into t values (1)")
	run.awaitLog("check that the store is up", 1)
	down.Store(false)
	eventually(t, "the row", func() bool { return len(f.files("public/t")) > 0 })
	full.Store(true)
	db.exec("insert into t values (2)")
	run.exits(1, "StorageFull", "make room")
	full.Store(false)
	f.catchUp()
	f.asFile("t").expect(inserted(1, 2)...)
}

func TestBucketRefusesOptionsThatWouldDoNothing(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--format sql":                          "cannot go to a bucket",
		"--format canal --with file_format=csv": "leave one out",
		"--with file_format=parquet --with decimal.handling.mode=double": "shapes messages",
		"--with unfit_values=aside":                                      "applies only to",
		"--with file_size=0":                                             "1KB to 1GB",
		"--with commit_interval=2h":                                      "10ms to 1h",
	} {
		arguments := []string{"run", "--from", sharedPostgres(t).URL("postgres"), "--name", "n", "--to", "file:" + t.TempDir() + "/"}
		tailrace(t, nil, append(arguments, strings.Fields(flags)...)...).exits(2, want)
	}
}

func TestBucketHasCockroachDBsNamesAndResolvedFiles(t *testing.T) {
	db := pgDatabase(t, pgTable, `create table "a/b" (id int primary key)`)
	f := folderFeed(db, append(with("updated", "resolved=50ms", "partition_format=hourly"), "--format", "cockroach")...)
	run := f.start().awaitStreaming()
	name := regexp.MustCompile(`/\d{4}-\d\d-\d\d/\d\d/(\d{33})(\.RESOLVED|-[0-9a-f]{16}-1-1-[0-9a-f]{8}-(t|a_u002f_b)-[0-9a-f]+\.ndjson)$`)
	// The files are read as a consumer does: each time up to the last marker, and never again before it.
	var final string
	var keys []string
	var resolved string
	for id := 1; id <= 5; id++ {
		db.exec(fmt.Sprintf(`begin; insert into t values (%d); insert into "a/b" values (%[1]d); commit`, id))
		eventually(t, "a marker after the rows", func() bool {
			last := ""
			for _, path := range f.files("") {
				if strings.HasSuffix(path, ".RESOLVED") {
					last = path
				}
			}
			for _, path := range f.files("") {
				if path <= final || path > last {
					continue
				} else if final = path; !name.MatchString(path) {
					t.Fatalf("a file is called %s", path)
				}
				for line := range bytes.Lines(fileContent(t, path)) {
					var m struct {
						Updated, Resolved string
						Key               json.RawMessage
					}
					must(t, json.Unmarshal(line, &m))
					switch {
					case m.Resolved != "" && name.FindStringSubmatch(path)[1][14:] == strings.ReplaceAll(m.Resolved[10:], ".", ""):
						resolved = m.Resolved
					case m.Updated <= resolved:
						t.Fatalf("%s has %s after %s was resolved", path, line, resolved)
					default:
						keys = append(keys, string(m.Key))
					}
				}
			}
			return len(keys) >= 2*id
		})
	}
	run.signal(os.Interrupt)
	run.exits(0)
	if got := strings.Join(keys, ""); got != "[1][1][2][2][3][3][4][4][5][5]" {
		t.Errorf("got the keys %s", got)
	}
}
