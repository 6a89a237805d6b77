package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// frontDoor stands before a database as RDS does: it takes a password in the clear over TLS, and lets the client through.
type frontDoor struct {
	net.Listener
	db     *database
	tls    *tls.Config
	admits func(password string) bool
}

func newFrontDoor(db *database, c *testserver.Certificates, auth tls.ClientAuthType, admits func(string) bool) *frontDoor {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	must(db.t, err)
	d := &frontDoor{own(net.Listen("tcp", "127.0.0.1:0"))(db.t), db, &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: auth}, admits}
	login := d.mysqlLogin
	if db.isPostgres() {
		login = d.postgresLogin
	}
	go func() {
		for conn, err := d.Accept(); err == nil; conn, err = d.Accept() {
			go func() {
				defer conn.Close()
				secure := tls.Server(conn, d.tls)
				if server, err := login(conn, secure); err == nil {
					go func() { _, _ = io.Copy(server, secure); _ = server.Close() }()
					_, _ = io.Copy(secure, server)
				}
			}()
		}
	}()
	return d
}

func (d *frontDoor) url(parameters string) string {
	return d.db.urlVia(d.Addr().String()) + "?" + parameters
}

var errTurnedAway = errors.New("turned away")

func (d *frontDoor) postgresLogin(plain, secure net.Conn) (net.Conn, error) {
	_, _ = pgproto3.NewBackend(plain, plain).ReceiveStartupMessage()
	_, _ = plain.Write([]byte("S"))
	backend := pgproto3.NewBackend(secure, secure)
	message, _ := backend.ReceiveStartupMessage()
	startup, isStartup := message.(*pgproto3.StartupMessage)
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	_ = backend.Flush()
	message, _ = backend.Receive()
	if password, isPassword := message.(*pgproto3.PasswordMessage); !isStartup || !isPassword || !d.admits(password.Password) {
		backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28000", Message: "PAM authentication failed"})
		return nil, errors.Join(errTurnedAway, backend.Flush())
	}
	server, err := net.Dial("tcp", d.db.server.Addr())
	if err == nil { // It trusts the user, and so answers as to a right password.
		encoded, _ := startup.Encode(nil)
		_, err = server.Write(encoded)
	}
	return server, err
}

func (d *frontDoor) mysqlLogin(plain, secure net.Conn) (net.Conn, error) {
	write := func(conn *packet.Conn, payload string) { _ = conn.WritePacket(append(make([]byte, 4), payload...)) }
	first, err := net.Dial("tcp", d.db.server.Addr())
	if err != nil {
		return nil, err
	}
	server := packet.NewTLSConn(first)
	greeting, _ := server.ReadPacket()
	conn := packet.NewTLSConn(plain)
	write(conn, string(greeting))
	_, _ = conn.ReadPacket() // the request for TLS
	conn = packet.NewTLSConn(secure)
	conn.Sequence = 2
	hello, _ := conn.ReadPacket()
	write(conn, "\xfemysql_clear_password\x00")
	if password, _ := conn.ReadPacket(); hello == nil || !d.admits(strings.TrimSuffix(string(password), "\x00")) {
		write(conn, "\xff\x15\x04#28000Access denied")
		return nil, errors.Join(errTurnedAway, first.Close())
	}
	// The server gets the same, without TLS and without the password's scramble: the user has none there.
	const userAt = 32
	hello[1] &^= byte(gomysql.CLIENT_SSL >> 8)
	user, rest, _ := strings.Cut(string(hello[userAt:]), "\x00")
	write(server, string(hello[:userAt])+user+"\x00\x00"+rest[1+rest[0]:])
	answer, err := server.ReadPacket()
	write(conn, string(answer))
	return first, err
}

func TestDatabasesTakeRDSTokensAtBothEnds(t *testing.T) {
	certificates := own(testserver.NewCertificates())(t)
	for name, server := range map[string]serverOf{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(newDatabase(t, server(t)), newDatabase(t, server(t)))
			r.db.exec("create table t (id int primary key)", "insert into t values (1)")
			behindIAM := func(db *database) string {
				var address atomic.Value
				door := newFrontDoor(db, certificates, tls.NoClientCert, func(token string) bool {
					return strings.HasPrefix(token, address.Load().(string)+"/?Action=connect&DBUser="+db.server.User+"&") &&
						strings.Contains(token, "=test-id%2F") && strings.Contains(token, "%2Feu-west-1%2Frds-db%2F")
				})
				address.Store(door.Addr().String())
				return door.url("auth=aws-iam&aws-region=eu-west-1&" + db.pick("sslmode=verify-full&sslrootcert=", "ssl-ca=") + certificates.CA)
			}
			r.from, r.to = behindIAM(r.db), behindIAM(r.target)
			keys := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_SESSION_TOKEN=s3cret", "AWS_SECRET_ACCESS_KEY=s3cret"}
			r.env = slices.Concat(keys, []string{"AWS_ACCESS_KEY_ID=other-id"})
			r.attempt().exits(2, "rds-db:connect").keepsSecrets()
			r.env = slices.Concat(keys, []string{"AWS_ACCESS_KEY_ID=test-id"})
			r.matches("t").keepsSecrets()
			r.drop().exits(0)
			r.from = r.db.url() + "?auth=aws-iam&" + r.db.pick("sslmode=disable", "ssl-mode=DISABLED")
			r.attempt().exits(2, "auth=aws-iam", "TLS")
		})
	}
}

func TestDatabasesTakeJavasKeys(t *testing.T) {
	certificates, dir := own(testserver.NewCertificates())(t), t.TempDir()
	store, der := filepath.Join(dir, "client.p12"), filepath.Join(dir, "client.pk8")
	must(t, certificates.Keystore(store, "PKCS12", "a+s3cret", "a+s3cret"))
	must(t, certificates.Truststore(store, "PKCS12", "a+s3cret"))
	key, err := os.ReadFile(certificates.Key)
	must(t, err)
	block, _ := pem.Decode(key)
	must(t, os.WriteFile(der, block.Bytes, 0o600))
	try := func(server serverOf, parameters string, code int, fragments ...string) {
		f := fileFeed(newDatabase(t, server(t)))
		f.from = newFrontDoor(idTable(f.db), certificates, tls.RequireAnyClientCert, func(string) bool { return true }).url(parameters)
		if f.attempt().exits(code, fragments...).keepsSecrets(); code == 0 {
			f.drop().exits(0)
		}
	}
	try(sharedPostgres, "sslmode=require&sslpassword=a%2Bs3cret&sslkey="+store, 0)
	try(sharedPostgres, "sslmode=require&sslpassword=s3cret&sslkey="+store, 2, "the store's password")
	try(sharedPostgres, "sslcert="+certificates.Cert+"&sslkey="+der, 0)
	try(sharedMySQL, "ssl-keystore-password=a%2Bs3cret&ssl-truststore-password=a%2Bs3cret&ssl-keystore="+store+"&ssl-truststore="+store, 0)
	try(sharedMySQL, "ssl-truststore="+own(testserver.NewCertificates())(t).CA, 2, "unknown authority")
}

func TestDatabasePasswordsAreReadAgainAtBothEnds(t *testing.T) {
	for name, server := range map[string]serverOf{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			r, password := newReplica(idTable(newDatabase(t, server(t))), newDatabase(t, server(t))), newSecretFile(t, "first/s3cret\n")
			user := uniqueName("rotated")
			r.db.exec("create user " + user + r.db.pick(" superuser password", " identified by") + " 'first/s3cret'")
			if !r.db.isPostgres() {
				r.db.exec("grant all on *.* to " + user)
			}
			proxy := own(testserver.StartProxy(r.db.server.Addr()))(t)
			via := func(db *database) string {
				return strings.Replace(db.urlVia(proxy.Addr()), db.server.User+"@", user+":"+password.reference()+"@", 1)
			}
			r.from, r.to = via(r.db), via(r.target)
			r.db.insertIDs(1, 1)
			r.matches("t")
			p := r.start().awaitStreaming()

			// With no password to be had, the feed waits, and so cannot try the old one on the changed account.
			must(t, os.Remove(password.path))
			proxy.Cut()
			p.awaitLog("read the secrets again", 1)
			r.db.exec("alter user " + user + r.db.pick(" password", " identified by") + " 'second-s3cret'")
			r.db.insertIDs(2, 2)
			password.write("second-s3cret")
			eventually(t, "the row to arrive", func() bool { return !p.running() || r.target.value("select count(*) from t") == "2" })
			p.signal(os.Interrupt)
			p.exits(0).keepsSecrets()
			r.drop().exits(0)
		})
	}
}

func TestWebhookTakesUpANewToken(t *testing.T) {
	var wanted atomic.Value
	wanted.Store("first-s3cret")
	h, token := newHook(t, func(r hookRequest) int {
		if r.header.Get("Authorization") != wanted.Load() {
			return http.StatusUnauthorized
		}
		return http.StatusNoContent
	}), newSecretFile(t, "first-s3cret")
	f := h.feed(idTable(newDatabase(t, sharedMySQL(t))), "--with", "webhook_auth_header="+token.reference())
	p := f.start().awaitStreaming()
	token.write("second-s3cret")
	wanted.Store("second-s3cret")
	f.db.insertIDs(1, 1)
	eventually(t, "the row to arrive", func() bool { return !p.running() || len(h.events()) == 1 })
	wanted.Store("third-s3cret")
	f.db.insertIDs(2, 2)
	if p.exits(2, "401").keepsSecrets(); len(h.events()) != 1 {
		t.Errorf("got %s", h.events())
	}
}
