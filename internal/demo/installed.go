package demo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const oldestPostgres = 14

// packageFolders are where Debian, Red Hat and Homebrew put PostgreSQL's programs without adding them to PATH.
var packageFolders = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
}

// installedPostgres returns the folder above the bin of a PostgreSQL server that this user can run, or "".
func installedPostgres() string {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range packageFolders {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // Newest first.
		folders = append(folders, matches...)
	}
	for _, folder := range folders {
		control, err := filepath.EvalSymlinks(filepath.Join(folder, "pg_ctl"))
		if home := filepath.Dir(filepath.Dir(control)); err == nil && filepath.IsAbs(home) && majorVersion(home) >= oldestPostgres {
			return home
		}
	}
	return ""
}

// majorVersion is 0 for an installation that has no server, or whose server does not run.
func majorVersion(home string) (major int) {
	output, _ := exec.Command(filepath.Join(home, "bin", "postgres"), "--version").Output()
	_, _ = fmt.Sscanf(string(output), "postgres (PostgreSQL) %d", &major)
	return major
}
