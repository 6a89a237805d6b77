package route

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/twmb/franz-go/pkg/kgo"
)

var postgres = change.Server{Kind: change.Postgres, Database: "d b"}

func newRouter(t *testing.T, dispatchers string) *Router {
	t.Helper()
	parsed, err := ParseDispatchers(dispatchers)
	if err != nil {
		t.Fatal(err)
	}
	config := &Config{Rule: Rule{Topic: "{name}.{schema}.{table}", Partition: ByKey}, Dispatchers: parsed}
	return config.NewRouter("feed", postgres, false)
}

func named(name string) change.TableName {
	schema, table, _ := strings.Cut(name, "/")
	return change.TableName{Schema: schema, Name: table}
}

func TestTopics(t *testing.T) {
	r := newRouter(t, `[
		{matcher = ['Shop.*', '!shop.tmp_*'], topic = "{database}_{table}-x"},
		{matcher = ["shop.*", "bare.*"], topic = "{table}"},
		{matcher = ["zoo.*"], partition = "ts"},
	]`)
	for table, want := range map[string]string{
		"SHOP/orders": "d_b_orders-x", "shop/tmp_1": "tmp_1", "zoo/animal": "feed.zoo.animal", "{table}/é😀": "feed._table_.___",
		"bare/.": "_", "bare/..": "__", "a/.": "feed.a..", "a/" + strings.Repeat("x", 300): "feed.a." + strings.Repeat("x", 242),
	} {
		if got := r.Topic(named(table)); got != want {
			t.Errorf("%s goes to %s, want %s", table, got, want)
		}
	}
	if got := r.Topics([]change.TableName{named("bare/t"), named("bare/a")}, "t"); !slices.Equal(got, []string{"a", "t"}) {
		t.Errorf("got %q", got)
	}
	if r.config.CaseSensitive = true; r.Topic(named("SHOP/orders")) != "feed.SHOP.orders" {
		t.Error("letter case does not count")
	}
}

func TestTablesShareATopicOnlyByTheirTemplate(t *testing.T) {
	long := strings.Repeat("x", 250)
	for _, c := range []struct {
		template, first, second string
		shared                  bool
	}{
		{"all", "a/x", "b/y", true}, {"{name}", "a/x", "b/y", true}, {"{schema}", "a/x", "a/y", true}, {"{table}", "a/x", "b/x", true},
		{"{schema}", "a b/x", "a_b/x", false}, {"{schema}.{table}", "a.b/c", "a/b.c", false}, {"{schema}{table}", "ab/c", "a/bc", false},
		{"{table}", "a/" + long + "1", "a/" + long + "2", false}, {"{table}", "a/x", "a/feed", false},
	} {
		r := newRouter(t, `{matcher = ["*.*"], topic = "`+c.template+`"}`)
		r.Reserve("feed", "schema changes")
		_, first := r.Route(&change.Table{TableName: named(c.first)})
		_, second := r.Route(&change.Table{TableName: named(c.second)})
		if first != nil || (second == nil) != c.shared {
			t.Errorf("%+v: %v, then %v", c, first, second)
		}
	}
}

var animal = &change.Table{TableName: named("zoo/animal"), Key: []int{0}, Columns: []change.Column{
	{Name: "id", Type: change.Int, Bits: 32}, {Name: "name", Type: change.Text}, {Name: "born", Type: change.Date}, {Name: "kg", Type: change.Decimal},
}}

func TestPartitions(t *testing.T) {
	var b change.Batch
	image := []change.Value{change.IntValue(7), b.Add([]byte("Kea")), {Kind: change.Null}, {}}
	txn := &change.Txn{Clock: 1767225600_000005}
	for rule, want := range map[string]string{
		`partition = "key"`:                                     "{0 0}",
		`partition = "table"`:                                   "{1 752374082}",
		`partition = "index-value"`:                             "{1 766735187}",
		`partition = "columns", columns = ["ID", "born", "id"]`: "{1 766735187}",
		`partition = "columns", columns = ["name", "id"]`:       fmt.Sprint("{1 ", 766735187^crc32.ChecksumIEEE([]byte("nameKea")), "}"),
		`partition = "ts"`:                                      "{1 463267587686400005}",
		`partition = "columns", columns = ["kg"]`:               "column kg: it chooses the partition",
		`partition = "columns", columns = ["age"]`:              "its dispatcher partitions by the column age",
	} {
		var p change.Partition
		route, err := newRouter(t, `{matcher = ["zoo.*"], `+rule+`}`).Route(animal)
		if err == nil && testing.AllocsPerRun(3, func() { p, err = route.Partition(&b, txn, image, []byte("7")) }) > 0 && err == nil {
			t.Errorf("%s allocates", rule)
		}
		got := fmt.Sprint(p)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", rule, got, want)
		}
	}
}

// CockroachDB partitions with this hasher.
func TestFNVAgreesWithSarama(t *testing.T) {
	r := newRouter(t, "[]")
	r.config.KeyHash = FNV1a
	route, err := r.Route(animal)
	if err != nil {
		t.Fatal(err)
	}
	sarama := kgo.SaramaCompatHasher(func(key []byte) uint32 {
		hash := fnv.New32a()
		_, _ = hash.Write(key)
		return hash.Sum32()
	})
	for i := range 200 {
		var p change.Partition
		key := fmt.Appendf(nil, `["elm", %d]`, i)
		allocations := testing.AllocsPerRun(1, func() { p, _ = route.Partition(nil, nil, nil, key) })
		if p.By != change.ByHash || int(p.N%7) != sarama(key, 7) || allocations > 0 {
			t.Fatalf("%s gives %v with %v allocations, want partition %d of 7", key, p, allocations, sarama(key, 7))
		}
	}
}

func TestBadDispatchersNameTheFix(t *testing.T) {
	for text, want := range map[string]string{
		`shop.*`:                                     "write it as [{matcher",
		`{matcher = "a.*"}`:                          "write it as [{matcher",
		`{topic = "t"}`:                              `matcher = ["*.*"]`,
		`{matcher = ["orders"]}`:                     "*.orders",
		`{matcher = ["a.*"], topics = "t"}`:          "has no topics",
		`{matcher = ["a.*"], topic = "{tabel}"}`:     "{table}",
		`{matcher = ["a.*"], topic = "a b"}`:         "is no topic",
		`{matcher = ["a.*"], partition = "hash"}`:    "use key, table",
		`{matcher = ["a.*"], partition = "columns"}`: "go together",
		`{matcher = ["a.*"], columns = ["a"]}`:       "go together",
		`{matcher = ["a.*"], index = "i"}`:           "list its columns",
	} {
		if _, err := ParseDispatchers(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}
