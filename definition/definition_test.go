package definition

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tailrace-cdc/tailrace/change"
)

var update = flag.Bool("update", false, "rewrite the YAML in testdata")

func resolverOf(variables, files map[string]string) Resolver {
	return Resolver{
		Env: func(name string) (string, bool, error) {
			value, isSet := variables[name]
			return value, isSet, nil
		},
		ReadFile: func(path string) ([]byte, error) {
			if content, has := files[path]; has {
				return []byte(content), nil
			}
			return nil, os.ErrNotExist
		},
	}
}

var nothing = resolverOf(nil, nil)

func sample(t *testing.T, name string) (string, Feed) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	f, err := Parse(name, content, nothing)
	if err != nil {
		t.Fatal(err)
	}
	return string(content), f
}

func TestAnImportedConnectorIsTheSameFeedWithoutItsSecrets(t *testing.T) {
	secrets := resolverOf(map[string]string{"DATABASE_PASSWORD": "p@ss/wörd", "MASK_SALT": "pepper", "DB_PASSWORD": "x"}, nil)
	for name, golden := range map[string]string{"postgres.json": "postgres.yaml", "postgres.properties": "postgres.yaml", "application.properties": "application.yaml"} {
		_, connector := sample(t, name)
		got := string(connector.WithoutSecrets().YAML())
		if *update {
			_ = os.WriteFile(filepath.Join("testdata", golden), []byte(got), 0o600)
		}
		want, imported := sample(t, golden)
		if got != want || strings.Contains(got, "pepper") || strings.Contains(got, "p%40ss") {
			t.Errorf("%s gives\n%s", name, got)
		}
		a, errA := connector.Resolve(secrets)
		b, errB := imported.Resolve(secrets)
		a.File, a.Notes, a.Origins = b.File, nil, nil
		if errA != nil || errB != nil || !reflect.DeepEqual(a, b) {
			t.Errorf("%s is %+v (%v), and its YAML %+v (%v)", name, a, errA, b, errB)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	encoded := func(encode func(string) (string, error)) func(string) string {
		return func(text string) string {
			text, _ = encode(text)
			return text
		}
	}
	for _, name := range []string{"postgres.json", "postgres.properties", "application.properties", "postgres.yaml"} {
		clean, want := sample(t, name)
		for how, save := range map[string]func(string) string{
			"BOM":            func(text string) string { return "\uFEFF" + text },
			"CRLF":           strings.NewReplacer("\n", "\r\n").Replace,
			"CR":             strings.NewReplacer("\n", "\r").Replace,
			"no last line":   strings.TrimSpace,
			"blank lines":    func(text string) string { return "\n\n" + text + "\n \n" },
			"trailing space": strings.NewReplacer("\\\n", "\\\n", "\n", " \t\n").Replace,
			"Latin-1":        encoded(charmap.ISO8859_1.NewEncoder().String),
			"UTF-16":         encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String),
		} {
			for _, path := range []string{name, "no-extension"} {
				got, err := Parse(path, []byte(save(clean)), nothing)
				if got.File = name; err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%s with %s as %s: %v\n%+v", name, how, path, err, got)
				}
			}
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"a.yaml", " \n", "it is empty"},
		{"a.yaml", "# only this", "it is not a feed"},
		{"a.yaml", "from: x\ntabels: a", `line 2: "tabels": a feed has no such key: did you mean tables?`},
		{"a.yaml", "from: x\nwith:\n  a: 1\n  a: 2", `line 4: "a": it is given twice`},
		{"a.yaml", "tables: [!a.b]", "quote"},
		{"a.yaml", "tables:\n- !a.b", "put it in quotes"},
		{"a.yaml", "tables: *.a", "quote a value that begins with *"},
		{"a.yaml", "from: {a: hunter2}", "it takes one value"},
		{"a.yaml", "with: [" + strings.Repeat("a,", maxProperties+1) + "]", "more than 2000 options"},
		{"a.yaml", "version: 2", "upgrade"},
		{"a.yaml", "from: x\n---\nfrom: y", "more than one document"},
		{"a.yaml", strings.Repeat("#", MaxSize+1), "larger than 1 MiB"},
		{"a.json", "{\n\"database.password\": \"hunter2\",\n}", "line 3 is not JSON"},
		{"a.json", `{"a": "b"`, "not a whole JSON object"},
		{"a.json", `[{"a": "b"}]`, "not a whole JSON object"},
		{"a.json", "{}\n{}", "line 2: there is more"},
		{"a.json", `{"namr": "a", "config": {}}`, "did you mean name?"},
		{"a.json", `{"name": "a", "confg": {}}`, "did you mean config?"},
		{"a.json", `{"name": "a", "config": {"name": "b"}}`, "give only one"},
		{"a.json", `{"table.include.list": ["a"]}`, "one string"},
		{"a.json", `{"conector.class": "MySqlConnector"}`, "conector.class: Tailrace supports no such property: did you mean connector.class?"},
		{"a.properties", `a=\u12`, "a backslash"},
	} {
		_, err := Parse(c[0], []byte(c[1]), nothing)
		if !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v, which should say %q", c[1], err, c[2])
		}
	}
}

func translate(more string) (Feed, Errors) {
	properties := map[string]string{"connector.class": "MySqlConnector", "database.hostname": "h", "database.user": "u", "topic.prefix": "p"}
	given, _ := parseProperties(strings.ReplaceAll(more, ";", "\n"))
	maps.Copy(properties, given)
	return Translate(properties, nothing)
}

func TestEachFaultNamesItsProperty(t *testing.T) {
	const unwrap = "transforms=u;transforms.u.type=ExtractNewRecordState;"
	for properties, want := range map[string]string{
		"table.inclde.list=a":                  "table.inclde.list: Tailrace supports no such property: did you mean table.include.list?",
		"max.batch.sise=1":                     "did you mean max.batch.size?",
		"table.whitelist=a":                    "write table.include.list",
		"connector.class=OracleConnector":      "connector.class: Tailrace stands in for",
		"topic.prefix=":                        "topic.prefix: it is missing",
		"database.port=x":                      "database.port: it is not a port",
		"database.hostname=h/x?y":              "database.hostname: it is not a host",
		"database.password=${vault:db:secret}": "database.password: it refers to a provider",
		"snapshot.mode=custom":                 "snapshot.mode: it has a value",
		"snapshot.mode=${env:MODE}":            "snapshot.mode: ${env:MODE}: the variable MODE is not set",
		"include.query=true":                   "include.query: any value but false changes what is sent",
		"converters=b;b.type=Booleans":         "converters: it changes what is sent",
		"value.converter=ProtobufConverter":    "value.converter: Tailrace has no such converter",
		"value.converter=AvroConverter":        "value.converter.schema.registry.url: it is missing",
		"column.mask.hash.MD5.with.slat.x=a":   "column.mask.hash.MD5.xxxxx: ",

		"table.include.list=a;table.exclude.list=b":                                                          "table.exclude.list: it cannot go with",
		"snapshot.select.statement.overrides=a.b;snapshot.select.statement.overrides.a.b=select id from a.b": "overrides.a.b: Tailrace takes only SELECT *",
		"transforms=c;transforms.c.type=org.apache.kafka.connect.transforms.Cast$Value":                      "transforms.c.type: Cast$Value is not supported",
		"transforms=c": "transforms.c.type: it is missing",
		"transforms=r;transforms.r.type=RegexRouter;transforms.r.regex=(?!a).*;transforms.r.replacement=b": "transforms.r.regex: it is not a regular expression",
		"transforms=r;transforms.r.type=RegexRouter;transforms.r.regex=(a);transforms.r.replacement=$2":    "transforms.r.replacement: it has $2",
		unwrap + "transforms.u.add.feilds=op":                 "did you mean transforms.u.add.fields?",
		unwrap + "transforms.u.predicate=p":                   "transforms.u.predicate: the property predicates does not list p",
		unwrap + "transforms.u.delete.handling.mode=rewrite":  "add delete.tombstone.handling.mode=rewrite for what they send",
		unwrap + "transforms.u.drop.fields.header.name=stale": "transforms.u.drop.fields.header.name: it is not supported",
	} {
		if _, faults := translate(properties); len(faults) != 1 || !strings.Contains(faults.Error(), want) {
			t.Errorf("%s gives %v, which should say %q", properties, faults, want)
		}
	}
}

func TestPropertiesBecomeOptions(t *testing.T) {
	const based = "snapshot.mode=configuration_based;snapshot.mode.configuration.based."
	plain, _ := translate("")
	for properties, want := range map[string]string{
		"snapshot.mode=when_needed":                "snapshot.mode=when_needed",
		"takeover=false;connector.name=old":        "connector.name=old takeover=false",
		"snapshot.mode=ALWAYS":                     "snapshot.mode=always",
		"snapshot.mode=recovery":                   "now",
		"snapshot.mode=never":                      "earliest",
		based + "snapshot.data=true":               "snapshot.mode=initial_only",
		based + "start.stream=true":                "now",
		"value.converter.schemas.enable=false":     "",
		"offset.storage=a.RedisOffsetBackingStore": "connector.storage=a.RedisOffsetBackingStore",

		"signal.data.collection=a.b;signal.enabled.channels=jmx":                                            "",
		"topic.creation.g.partitions=2;topic.creation.default.cleanup.policy=compact":                       "topic.creation.default.cleanup.policy=compact",
		"value.converter=AvroConverter;value.converter.schema.registry.url=http://r":                        "schema.registry.url=http://r encoding=avro key.encoding=json",
		"value.converter=CloudEventsConverter;value.converter.data.serializer.type=json":                    "data.serializer.type=json json.schemas.enable=true",
		"snapshot.select.statement.overrides=a.b;snapshot.select.statement.overrides.a.b=SELECT * FROM `b`": "",
	} {
		f, faults := translate(properties)
		added := slices.DeleteFunc(f.With, func(option string) bool { return slices.Contains(plain.With, option) })
		if got := f.Start + strings.Join(added, " "); got != want || faults != nil {
			t.Errorf("%s gives %q and %v, want %q", properties, got, faults, want)
		}
	}
}

func TestConnectorsNeverShareAFeedsName(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"a b", "a-b", "a/b", "_", "é", strings.Repeat("a", 56), strings.Repeat("a", 57)} {
		got := feedName(name)
		if seen[got] || feedName(got) != got {
			t.Errorf("%q gives %q", name, got)
		}
		seen[got] = true
	}
}

func TestReferences(t *testing.T) {
	r := resolverOf(map[string]string{"ODD": "a b/@?${env:URL}", "HOSTS": "a:1,b:2", "URL": "mysql://u@h/db"},
		map[string]string{"/s/db": "\uFEFFuser = me\r\n", "/s/pw": "hunter2\r\n"})
	const odd = "a%20b%2F%40%3F%24%7Benv%3AURL%7D"
	for text, want := range map[string]string{
		"${env:URL}":                                     "mysql://u@h/db",
		"kafka://u:${env:ODD}@${env:HOSTS}":              "kafka://u:" + odd + "@a:1,b:2",
		"x://${file:/s/db:user}:${dir:/s:pw}@h":          "x://me:hunter2@h",
		"x://h/${env:DB:-shop}?a=${env:ODD}&b=${other}":  "x://h/shop?a=" + odd + "&b=${other}",
		"x://${file:/s/db:user}:${file:/s/pw}@${env:NO}": "${env:NO}: the variable NO is not set: set it",
		"${file:/s/db:password}":                         "${file:/s/db:password}: /s/db has no property password: add it",
	} {
		f, err := Feed{From: text}.Resolve(r)
		if err != nil {
			f.From = err.Error()
		}
		if f.From != want {
			t.Errorf("%s gives %s, want %s", text, f.From, want)
		}
	}
}

func TestMaskedShowsReferencesAndNoSecret(t *testing.T) {
	f := Feed{From: "postgres://u:hunter2@h/db?sslpassword=hunter2&sslmode=require", To: "kafka://u:${env:PW}@h", With: []string{
		"sasl.password=hunter2", "basic.auth.user.info=${env:A:-hunter2}", "column.mask.hash.MD5.with.salt.hunter2=a", "schema.registry.url=https://u:hunter2@r",
		"snapshot.where.public.tokens=live",
	}}
	for _, shown := range []Feed{f.Masked(), f.WithoutSecrets()} {
		if text := fmt.Sprint(shown); strings.Contains(text, "hunter2") || !strings.Contains(text, "u:${env:PW}@") || !strings.Contains(text, "tokens=live") {
			t.Error(text)
		}
	}
}
