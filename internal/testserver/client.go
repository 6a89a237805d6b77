package testserver

import (
	"os/exec"
	"path/filepath"
	"strconv"
)

// Client returns one of the server's own programs, connected to it as the superuser. The name is one such as
// "psql" or "mysqldump".
func (d *Database) Client(name string, arguments ...string) (*exec.Cmd, error) {
	flags, home, err := []string{"--host", loopback, "--port", strconv.Itoa(d.Port)}, "", error(nil)
	switch d.Kind {
	case Postgres:
		if flags = append(flags, "--username", d.User); name == "psql" {
			flags = append(flags, "--no-psqlrc")
		}
		home, err = installed("postgres-" + d.version)
	case MySQL:
		flags = append([]string{"--no-defaults", "--user", d.User}, flags...)
		home, err = installed("mysql-client")
	case MariaDB:
		flags = append([]string{"--no-defaults", "--user", d.User}, flags...)
	}
	if home != "" {
		name = filepath.Join(home, "bin", name)
	}
	return exec.Command(name, append(flags, arguments...)...), err
}
