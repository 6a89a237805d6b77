package e2e

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func claimCheck(folder string) []string {
	return with("large-message-handle-option=claim-check", "claim-check-storage-uri=file://"+folder)
}

// claimed returns what a pointer's header leads to, or nil for a record that is no pointer.
func claimed(t *testing.T, r record) []byte {
	t.Helper()
	if r.Headers["__tailrace.claim_check"] == "" {
		return nil
	}
	location, err := url.Parse(r.Headers["__tailrace.claim_check"])
	must(t, err)
	stored, err := os.ReadFile(location.Path)
	must(t, err)
	return stored
}

func TestALargeRecordIsStoredBeforeItsPointerIsSent(t *testing.T) {
	t.Parallel()
	const limit = 3000
	db, folder := idTable(newDatabase(t, sharedPostgres(t))), filepath.Join(t.TempDir(), "large ones")
	db.exec("create table u (id int primary key)")
	f := kafkaFeed(db, sharedKafka(t).Addr(), with("include.schema.changes=false")...).catchUp()
	f.createTopic(f.topic(), 5, map[string]*string{"max.message.bytes": new("3000")})
	// The sizes pass the limit a byte at a time. The truncate's topic then refuses the batch, which is read again.
	keyless := strings.TrimSuffix(f.topic(), "t") + "u"
	f.createTopic(keyless, 1, map[string]*string{"cleanup.policy": new("compact")})
	db.exec("begin", "insert into t select i, repeat('x', i) from generate_series(2350, 2500) i", "update t set v = '' where id = 2500", "commit")
	f.attempt().exits(1, "too large", "large-message-handle-option=claim-check")
	f.attempt(with("large-message-handle-option=claim-check")...).exits(2, "claim-check-storage-uri")
	f.attempt(claimCheck(filepath.Join(binary, "below"))...).exits(2, "give a writable one")
	f.flags = append(f.flags, claimCheck(folder)...)
	f.catchUp()
	db.exec("begin", "insert into t values (1, repeat('x', 5000))", "truncate u", "commit")
	f.attempt().exits(1, "compacted")

	pointers, whole, partitions := 0, 0, map[string]int32{}
	for _, r := range f.catchUp(with("skipped.operations=t")...).records() {
		if before, seen := partitions[string(r.Key)]; seen && before != r.Partition {
			t.Errorf("%s is in partitions %d and %d", r.Key, before, r.Partition)
		}
		partitions[string(r.Key)] = r.Partition
		stored := claimed(t, r)
		if stored == nil {
			whole++
			continue
		}
		var original struct{ Key, Value []byte }
		must(t, json.Unmarshal(stored, &original))
		if pointers++; !bytes.Equal(original.Key, r.Key) || len(r.Key)+len(original.Value)+100 <= limit || (record{Value: original.Value}).envelope(t).Op != "c" ||
			string(r.Value) != `{"claimCheckLocation":"`+r.Headers["__tailrace.claim_check"]+`"}` {
			t.Errorf("%s stands for %s", r.Value, stored)
		}
	}
	if files, err := os.ReadDir(folder); err != nil || len(files) != pointers || pointers < 2 || whole < 2 || pointers+whole != 153 {
		t.Errorf("got %d pointers, %d other records and %d files: %v", pointers, whole, len(files), err)
	}
}

func TestCanalsPointerIsTheRowsKey(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, v longtext)")
	flags := append(claimCheck(t.TempDir()), "--format", "canal", "--with", "claim-check-raw-value", "--with", "topic={name}.rows")
	f := kafkaFeed(db, sharedKafka(t).Addr(), flags...)
	f.attempt().exits(2, "enable-tidb-extension")
	f.flags = append(f.flags, with("enable-tidb-extension")...)
	f.catchUp()
	db.exec("insert into t values (7, '')", "update t set v = repeat('x', 2000000)")
	pointers := slices.DeleteFunc(f.catchUp().records(), func(r record) bool { return claimed(t, r) == nil })
	if len(pointers) != 1 {
		t.Fatalf("got %d pointers", len(pointers))
	}
	r := pointers[0]
	want := `{"id":0,"database":"` + db.name + `","table":"t","pkNames":["id"],"isDdl":false,"type":"UPDATE",N,N,"sql":"","sqlType":{"id":4},"mysqlType":{"id":"int"},` +
		`"old":[{"id":"7"}],"data":[{"id":"7"}],"_tidb":{N,"claimCheckLocation":"` + r.Headers["__tailrace.claim_check"] + `"}}`
	if got := regexp.MustCompile(`"(es|ts|commitTs)":[1-9]\d+`).ReplaceAllString(string(r.Value), "N"); got != want {
		t.Errorf(" got: %s\nwant: %s", got, want)
	}
	if stored := claimed(t, r); !json.Valid(stored) || !bytes.Contains(stored, []byte(strings.Repeat("x", 2000000))) {
		t.Errorf("stored %.200s", stored)
	}
}

func TestAClaimCheckInABucket(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v text)")
	stored, f := s3Feed(db), kafkaFeed(db, sharedKafka(t).Addr(), with("large-message-handle-option=claim-check", "claim-check-raw-value")...)
	f.env = stored.env
	f.attempt(with("claim-check-storage-uri="+strings.Replace(stored.to, "//bucket", "//absent", 1))...).exits(2, "bucket does not exist")
	f.flags = append(f.flags, with("claim-check-storage-uri="+stored.to)...)
	f.catchUp()
	db.exec("insert into t values (1, repeat('x', 2000000))")
	records, files := f.catchUp().records(), stored.files("")
	if len(files) != 1 || records[0].Headers["__tailrace.claim_check"] != "s3://bucket/"+stored.name+"/"+filepath.Base(files[0]) ||
		len((record{Value: fileContent(t, files[0])}).envelope(t).After["v"]) != 2000002 {
		t.Errorf("got the files %q for %s", files, records[0].Value)
	}
}
