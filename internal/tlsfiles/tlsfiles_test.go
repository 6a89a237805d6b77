package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const storePassword, keyPassword = "store-s3cret", "key-s3cret"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCertificates(t *testing.T) *testserver.Certificates {
	c, err := testserver.NewCertificates()
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func openssl(t *testing.T, arguments string) string {
	path := filepath.Join(t.TempDir(), "out")
	if output, err := exec.Command("openssl", append(strings.Fields(arguments), "-out", path)...).CombinedOutput(); err != nil {
		t.Fatalf("openssl %s: %v: %s", arguments, err, output)
	}
	return path
}

// handshake connects to a server that has these certificates, and insists on one from their authority.
func handshake(t *testing.T, c *testserver.Certificates, client *tls.Config, host string) error {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AppendCertsFromPEM([]byte(read(t, c.CA)))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte{1})
			_ = conn.Close()
		}
	}()
	client.ServerName = host
	conn, err := tls.Dial("tcp", listener.Addr().String(), client)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestWhatKeytoolAndOpenSSLWrite(t *testing.T) {
	c, stranger, dir := newCertificates(t), newCertificates(t), t.TempDir()
	jks, p12, trustedP12 := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(dir, "c")
	// As in Kafka's manual, a key store has the authority too.
	must(t, c.Keystore(jks, "JKS", storePassword, keyPassword))
	must(t, c.Truststore(jks, "JKS", storePassword))
	must(t, c.Truststore(p12, "PKCS12", storePassword))
	must(t, c.Keystore(p12, "PKCS12", storePassword, storePassword))
	must(t, c.Truststore(trustedP12, "PKCS12", storePassword))
	pkcs8, pass := "pkcs8 -topk8 -in "+c.Key, " -passout pass:"+keyPassword
	export := "pkcs12 -export -inkey " + c.Key + " -in " + c.Cert + " -certfile " + c.CA + pass
	withKey := func(arguments string) Files {
		return Files{CAFile: c.CA, CertFile: c.Cert, KeyFile: openssl(t, arguments), KeyPassword: keyPassword}
	}
	oneLine := func(path string) string { return strings.ReplaceAll(read(t, path), "\n", " ") }
	windows := func(path string) string { return write(t, "\ufeff"+strings.ReplaceAll(read(t, path), "\n", "\r\n")) }

	for name, files := range map[string]Files{
		"JKS":                         {Truststore: jks, TruststorePassword: storePassword, Keystore: jks, KeystorePassword: storePassword, KeyPassword: keyPassword},
		"JKS with no store password":  {Truststore: jks, CertFile: c.Cert, KeyFile: c.Key},
		"PKCS #12":                    {Truststore: trustedP12, TruststorePassword: storePassword, Keystore: p12, KeystorePassword: storePassword},
		"one PKCS #12 store for both": {Truststore: p12, TruststorePassword: storePassword, Keystore: p12, KeystorePassword: storePassword},
		"OpenSSL's PKCS #12":          {CAFile: c.CA, KeyFile: openssl(t, export), KeyPassword: keyPassword},
		"its old PKCS #12":            {CAFile: c.CA, KeyFile: openssl(t, export+" -legacy"), KeyPassword: keyPassword},
		"PEM as a store":              {Truststore: c.CA, Keystore: write(t, read(t, c.Key)+read(t, c.CA)+read(t, c.Cert))},
		"PEM on one line":             {Authorities: oneLine(c.CA), Chain: oneLine(c.Cert), Key: oneLine(c.Key)},
		"PEM from Windows":            {CAFile: windows(c.CA), CertFile: windows(c.Cert), KeyFile: windows(c.Key)},
		"DER certificates":            {CAFile: openssl(t, "x509 -outform DER -in "+c.CA), CertFile: openssl(t, "x509 -outform DER -in "+c.Cert), KeyFile: c.Key},
		"DER key":                     withKey(pkcs8 + " -outform DER -nocrypt"),
		"pgjdbc's encrypted DER key":  withKey(pkcs8 + " -outform DER -v1 PBE-MD5-DES -provider legacy -provider default" + pass),
		"encrypted PKCS #8":           withKey(pkcs8 + " -v2 aes256" + pass),
		"OpenSSL's old encrypted PEM": withKey("ec -aes128 -in " + c.Key + pass),
	} {
		config, err := files.Load()
		if err == nil {
			err = handshake(t, c, config, "localhost")
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if files.KeyPassword += "x"; files.KeyPassword != "x" && name != "DER key" {
			if _, err := files.Load(); err == nil || !strings.Contains(err.Error(), "password is wrong") || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s with a wrong password: %v", name, err)
			}
		}
	}

	for fix, files := range map[string]Files{
		"the store's password": {Truststore: jks, TruststorePassword: "other"},
		"wrong or missing":     {Truststore: trustedP12},
		"both be given":        {Keystore: trustedP12, KeystorePassword: storePassword},
		"does not match":       {CertFile: c.Cert, KeyFile: stranger.Key},
		"holds no certificate": {CAFile: c.Key},
		"larger than":          {CAFile: write(t, strings.Repeat("x", mostBytes+1))},
		"openssl pkcs8":        withKey(pkcs8 + " -v1 PBE-SHA1-3DES" + pass),
	} {
		if _, err := files.Load(); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("want %q, got %v", fix, err)
		}
	}

	for _, path := range []string{jks, p12} {
		for whole, size := []byte(read(t, path)), 0; size < len(whole); size++ {
			if _, err := decode(whole[:size], passwords{skipKeys: true}); err == nil {
				t.Fatalf("%d bytes of a store of %d pass for a whole one", size, len(whole))
			}
		}
	}
}

func TestAnyHostStillChecksTheAuthority(t *testing.T) {
	c, stranger := newCertificates(t), newCertificates(t)
	for _, step := range []struct {
		ca            string
		anyHost, want bool
	}{{c.CA, false, false}, {c.CA, true, true}, {stranger.CA, true, false}} {
		config, err := Files{CAFile: step.ca, CertFile: c.Cert, KeyFile: c.Key, AnyHost: step.anyHost}.Load()
		must(t, err)
		if err := handshake(t, c, config, "other.test"); (err == nil) != step.want {
			t.Errorf("%+v: %v", step, err)
		}
	}
}
