package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"
)

const scheme = "postgres://"

// Serve is the keeper: it starts PostgreSQL, prints its URL, and stops and removes it when stdin closes.
// If the server does not start, Serve prints why instead, for Start to report.
// It changes the process's user, environment and working directory, so the process should do nothing else.
func Serve(stdin io.Reader, stdout io.Writer) error {
	// SIGPIPE comes from printing the URL to a parent that has been killed.
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer cancel()
	orphaned, orphan := context.WithCancel(ctx)
	go func() {
		defer orphan()
		_, _ = io.Copy(io.Discard, stdin)
	}()

	var k keeper
	url, err := k.start(orphaned)
	if err != nil {
		fmt.Fprintln(stdout, err)
	} else {
		fmt.Fprintln(stdout, url)
		<-orphaned.Done()
	}
	return k.stop()
}

// keeper holds what there is to clean up.
type keeper struct {
	dir    string
	server *embeddedpostgres.EmbeddedPostgres
}

func (k *keeper) start(ctx context.Context) (url string, err error) {
	cache, err := dropRoot()
	if err != nil {
		return "", fmt.Errorf("switch to the user nobody, as PostgreSQL does not run as root: %w", err)
	}
	if err := k.enterScratchFolder(); err != nil {
		return "", err
	}
	port, err := freePort()
	if err != nil {
		return "", err
	}
	password := rand.Text()
	config := embeddedpostgres.DefaultConfig().
		Username("shop").Password(password).Database("postgres").Port(port).Locale("C").Encoding("UTF8").
		RuntimePath(filepath.Join(k.dir, "postgres")).Logger(io.Discard).StartTimeout(time.Minute).
		StartParameters(map[string]string{
			"wal_level": "logical", "listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off",
		})

	remedy := ""
	if home := installedPostgres(); home != "" {
		config = config.BinariesPath(home)
	} else {
		if os.MkdirAll(cache, 0o755) != nil {
			cache = k.dir
		}
		config = config.CachePath(cache)
		http.DefaultClient.Transport = &download{ctx: ctx, cache: cache}
		remedy = fmt.Sprintf(": check the network, or install PostgreSQL %d or later", oldestPostgres)
	}
	server := embeddedpostgres.NewDatabase(config)
	if err := server.Start(); err != nil {
		return "", fmt.Errorf("%w%s", err, remedy)
	}
	k.server = server
	return fmt.Sprintf("%sshop:%s@127.0.0.1:%d/postgres?sslmode=disable", scheme, password, port), nil
}

func (k *keeper) stop() (err error) {
	if k.server != nil {
		err = k.server.Stop()
	}
	return errors.Join(err, os.RemoveAll(k.dir))
}

// dropRoot becomes the user nobody if the process is root's. It returns a folder in which the user that it ends up as
// may be able to keep a download, or "". That is never in a shared temporary folder, where another user could plant
// programs for us to run.
func dropRoot() (cache string, err error) {
	if os.Geteuid() != 0 {
		if caches, err := os.UserCacheDir(); err == nil {
			cache = filepath.Join(caches, "tailrace")
		}
		return cache, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return "", err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // Always numeric on Unix.
	gid, _ := strconv.Atoi(nobody.Gid)
	const shared = "/var/cache/tailrace-demo" // Root's own cache is out of nobody's reach.
	if os.MkdirAll(shared, 0o755) == nil && os.Chown(shared, uid, gid) == nil {
		cache = shared
	}
	return cache, errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
}

// enterScratchFolder confines the keeper and its children to a new folder, away from the user's own PostgreSQL settings.
func (k *keeper) enterScratchFolder() (err error) {
	if k.dir, err = os.MkdirTemp("", "tailrace-demo-"); err != nil {
		// TMPDIR may be root's private one.
		if k.dir, err = os.MkdirTemp("/tmp", "tailrace-demo-"); err != nil {
			return err
		}
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			os.Unsetenv(name)
		}
	}
	// The library leaves its log in the temporary folder.
	return errors.Join(os.Setenv("TMPDIR", k.dir), os.Chdir(k.dir))
}

func freePort() (uint32, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return uint32(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// download announces the library's download and makes it end with a context, neither of which the library offers.
type download struct {
	ctx       context.Context
	cache     string
	announced bool
}

func (d *download) RoundTrip(request *http.Request) (*http.Response, error) {
	if !d.announced {
		d.announced = true
		fmt.Fprintf(os.Stderr, "No PostgreSQL is installed: fetching one into %s\n", d.cache)
	}
	return http.DefaultTransport.RoundTrip(request.WithContext(d.ctx))
}
