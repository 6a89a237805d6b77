// Package testserver runs real, throwaway servers for the tests and the benchmark: PostgreSQL, MySQL, MariaDB, Kafka
// and Debezium, as scripts/install-servers installs them. Each listens on a free loopback port, keeps its data
// in a temporary folder with durability off, and on Linux dies with the process that started it.
package testserver

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// installed returns the folder in which scripts/install-servers has put name.
func installed(name string) (string, error) {
	dir := filepath.Join(cmp.Or(os.Getenv("TAILRACE_SERVERS"), "/var/tmp/tailrace-servers"), name)
	if _, err := os.Stat(dir + ".installed"); err != nil {
		return "", fmt.Errorf("%s is not installed in %s: run scripts/install-servers", name, filepath.Dir(dir))
	}
	return dir, nil
}

// Tool returns the path of a program from the system's packages, such as "pt-online-schema-change".
func Tool(name string) (string, error) {
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH: run scripts/install-servers", name)
}

// Java returns the newest JVM installed, on which Kafka and Debezium run, and its major version.
var Java = sync.OnceValues(func() (path string, version int) {
	candidates, _ := filepath.Glob("/usr/lib/jvm/*/bin/java")
	if onPath, err := exec.LookPath("java"); err == nil {
		candidates = append(candidates, onPath)
	}
	path = "java"
	for _, candidate := range candidates {
		if v := javaVersion(candidate); v > version {
			path, version = candidate, v
		}
	}
	return path, version
})

// javaVersion reads the JDK's release file, which is quicker than starting it. It returns 0 if there is none.
func javaVersion(java string) int {
	java, _ = filepath.EvalSymlinks(java)
	release, _ := os.ReadFile(filepath.Join(filepath.Dir(java), "..", "release"))
	match := regexp.MustCompile(`(?m)^JAVA_VERSION="(\d+)`).FindSubmatch(release)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(string(match[1]))
	return version
}

// quickStart has a JVM start sooner and run slower.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}

// javaCommand returns the command line that runs the JVM with the given installed folders as its class path.
func javaCommand(folders ...string) ([]string, error) {
	var classPath []string
	for _, name := range folders {
		dir, err := installed(name)
		if err != nil {
			return nil, err
		}
		classPath = append(classPath, dir, filepath.Join(dir, "*"))
	}
	java, _ := Java()
	// A killed JVM leaves its unpacked native libraries behind, so it gets its working folder for a temporary one.
	argv := []string{java, "-Djava.io.tmpdir=.", "-Duser.timezone=UTC", "-cp", strings.Join(classPath, ":")}
	if testing.Testing() { // a test's JVM spends most of its time starting, unlike the benchmark's
		argv = append(argv, quickStart...)
	}
	return argv, nil
}
