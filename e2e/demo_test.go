package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestTheDemoShowsEventsAndCleansUp(t *testing.T) {
	const nobody = 65534
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 {
		users["an ordinary user"] = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for name, user := range users {
		t.Run(name, func(t *testing.T) {
			// The test's own temporary folder is closed to other users.
			var dirs [2]string
			for i := range dirs {
				dir, err := os.MkdirTemp("", "tailrace-demo-test-")
				must(t, err)
				t.Cleanup(func() { _ = os.RemoveAll(dir) })
				must(t, os.Chmod(dir, 0o777))
				dirs[i] = dir
			}
			command := exec.Command(binary, "demo", "--for", "3s")
			command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: user}
			command.Env = append(os.Environ(), "TMPDIR="+dirs[0], "HOME="+dirs[1], "XDG_CACHE_HOME="+dirs[1])
			p := startProcess(t, command).exits(0)
			seen := map[string]bool{}
			for line := range strings.Lines(p.stdout.String()) {
				var e envelope
				must(t, json.Unmarshal([]byte(line), &e))
				seen[e.Op] = true
			}
			if !seen["c"] || !seen["u"] || !seen["d"] {
				t.Errorf("the demo showed only %v:\n%s", seen, &p.stderr)
			}
			if left, err := os.ReadDir(dirs[0]); err != nil || len(left) > 0 {
				t.Errorf("the demo left %v: %v", left, err)
			}
		})
	}
}
