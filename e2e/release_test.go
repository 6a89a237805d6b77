package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const releaseToken = "0123456789abcdef"

// releaseRoot stands for the / of a machine or container.
type releaseRoot struct {
	t   *testing.T
	dir string
}

var releasePath = regexp.MustCompile(`/(etc|var|run)/`)

func (r releaseRoot) move(text string) string { return releasePath.ReplaceAllString(text, r.dir+"$0") }

func (r releaseRoot) write(path, content string) {
	must(r.t, os.MkdirAll(filepath.Dir(r.move(path)), 0o700))
	must(r.t, os.WriteFile(r.move(path), []byte(r.move(content)), 0o600))
}

// serve runs a deployment's arguments, on a free port.
func (r releaseRoot) serve(env []string, arguments []string, more ...string) *served {
	for i := range arguments {
		arguments[i] = r.move(arguments[i])
	}
	p := tailrace(r.t, env, append(append(arguments, more...), "--listen=127.0.0.1:0")...).awaitLog("msg=listening", 1)
	return &served{process: p, url: "http://" + listeningAt.FindStringSubmatch(p.stderr.String())[1], client: http.DefaultClient}
}

func releaseFind(t *testing.T, path, pattern string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s lacks %s", path, pattern)
	}
	return string(match[1])
}

func TestReleaseUnitServesWithATokenAndOneVersion(t *testing.T) {
	t.Parallel()
	root := releaseRoot{t, t.TempDir()}
	root.write("/etc/tailrace/token", releaseToken)
	s := root.serve(nil, strings.Fields(releaseFind(t, "../deploy/debian/tailrace.service", `ExecStart=/usr/bin/tailrace (.*) \$TAILRACE_FLAGS`)))
	s.expect(http.StatusUnauthorized, "GET", "/connectors", nil)

	printed := tailrace(t, nil, "--version").exits(0).stdout.String()
	version := regexp.MustCompile(`^tailrace (v\d\S+|\(devel\))\n$`).FindStringSubmatch(printed)
	if version == nil {
		t.Fatalf("--version printed %q", printed)
	}
	s.token = releaseToken
	s.await("/", `"commit":"tailrace `+version[1]+`"`)
	s.await("/metrics", `tailrace_build_info{version="`+version[1]+`"} 1`)
	s.shutDown()
}

func TestReleaseImageServes(t *testing.T) {
	t.Parallel()
	var arguments []string
	must(t, json.Unmarshal([]byte(releaseFind(t, "../Dockerfile", `\nCMD (.*)`)), &arguments))
	root := releaseRoot{t, t.TempDir()}
	must(t, os.MkdirAll(root.move("/etc/tailrace"), 0o700))
	s := root.serve([]string{root.move(releaseFind(t, "../Dockerfile", `\nENV (XDG_STATE_HOME=.*)`))}, arguments)
	s.await("/health", `"healthy"`)
	s.shutDown()
	_, err := os.Stat(root.move(releaseFind(t, "../Dockerfile", `\nVOLUME (.*)`) + "/.serve"))
	must(t, err)
}

func TestReleaseManifestDeliversAndAnswersItsProbes(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	// Each document fills in its own part.
	var manifest struct {
		Data map[string]string
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args      []string
						Startup   probe `yaml:"startupProbe"`
						Readiness probe `yaml:"readinessProbe"`
						Liveness  probe `yaml:"livenessProbe"`
					}
				}
			}
		}
	}
	file, err := os.Open("../deploy/kubernetes.yaml")
	must(t, err)
	defer file.Close()
	for documents := yaml.NewDecoder(file); err == nil; {
		err = documents.Decode(&manifest)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}

	db, broker, root, name := newDatabase(t, sharedPostgres(t)), sharedKafka(t).Addr(), releaseRoot{t, t.TempDir()}, uniqueName("pod")
	db.exec("create table t (id int primary key)", "insert into t values (1)")
	here := strings.NewReplacer("$(BROKERS)", "kafka://"+broker, "$(POD_IP)", "127.0.0.1", "//cdc:", "//"+db.server.User+":", "postgres:5432/shop", db.server.Addr()+"/"+db.name)
	root.write("/etc/tailrace/"+name+".yaml", here.Replace(manifest.Data["shop.yaml"]))
	root.write("/run/secrets/tailrace/token", releaseToken)
	root.write("/run/secrets/tailrace/shop-password", "pass/word\n")
	container := manifest.Spec.Template.Spec.Containers[0]
	s := root.serve(nil, strings.Fields(here.Replace(strings.Join(container.Args, " "))), "--cluster-name", name)
	for _, p := range []probe{container.Startup, container.Readiness, container.Liveness} {
		s.await(p.Get.Path, `"healthy"`)
	}
	eventually(t, "the row to reach Kafka", func() bool { return len(readTopics(t, broker, name+".public.t")) == 1 })
	s.shutDown()
}

func TestReleaseCompletesInBash(t *testing.T) {
	t.Parallel()
	// Bash passes the command, and the part of the last word that follows any = or :.
	const script = `eval "$("$0" completion bash)"; COMP_LINE=$1 COMP_POINT=${#1}; _tailrace "$0" "${1##*[ =:]}"; echo "${COMPREPLY[*]}"`
	for line, want := range map[string]string{
		"tailrace se":                          "seek serve",
		"tailrace --h":                         "--help",
		"tailrace serve --tls":                 "--tls-cert --tls-key",
		"tailrace run --from a://b:1 --until ": "caught-up",
		"tailrace run --with lines=":           "values records",
		"tailrace run --format=deb":            "debezium",
		"tailrace run ":                        "",
	} {
		if got, err := exec.Command("bash", "-c", script, binary, line).CombinedOutput(); err != nil || string(got) != want+"\n" {
			t.Errorf("%q completes to %q, want %q: %v", line, got, want, err)
		}
	}
}
