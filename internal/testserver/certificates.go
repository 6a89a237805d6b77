package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates are the PEM files of a throwaway authority and of a certificate that it has issued for 127.0.0.1 and
// localhost, good for a server or a client.
type Certificates struct {
	CA, Cert, Key string

	dir string
}

// NewCertificates makes a new authority. Close removes the files.
func NewCertificates() (*Certificates, error) {
	dir, err := os.MkdirTemp("", "tailrace-certificates-")
	if err != nil {
		return nil, err
	}
	c := &Certificates{filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), dir}
	if err := c.write(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Certificates) write() error {
	authority, err := issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tailrace test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	server, err := issue(authority, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.key)
	if err != nil {
		return err
	}
	for path, block := range map[string]*pem.Block{
		c.CA:   {Type: "CERTIFICATE", Bytes: authority.certificate.Raw},
		c.Cert: {Type: "CERTIFICATE", Bytes: server.certificate.Raw},
		c.Key:  {Type: "PRIVATE KEY", Bytes: key},
	} {
		if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
			return err
		}
	}
	// PostgreSQL insists on owning its key.
	_, err = giveAway(c.dir, c.CA, c.Cert, c.Key)
	return err
}

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue signs a certificate for a new key. With no issuer, it signs itself.
func issue(issuer *identity, template *x509.Certificate) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &identity{certificate, key}, err
}

// PostgresSettings returns the settings for StartPostgres that offer TLS with these certificates.
func (c *Certificates) PostgresSettings() []string {
	return []string{"ssl=on", "ssl_ca_file=" + c.CA, "ssl_cert_file=" + c.Cert, "ssl_key_file=" + c.Key}
}

// MySQLFlags returns the flags for StartMySQL that offer TLS with these certificates.
func (c *Certificates) MySQLFlags() []string {
	return []string{"--ssl-ca=" + c.CA, "--ssl-cert=" + c.Cert, "--ssl-key=" + c.Key}
}

func (c *Certificates) kafkaProperties() (Properties, error) {
	cert, certErr := os.ReadFile(c.Cert)
	key, keyErr := os.ReadFile(c.Key)
	return Properties{
		"ssl.keystore.type": "PEM", "ssl.keystore.certificate.chain": string(cert), "ssl.keystore.key": string(key),
		"ssl.truststore.type": "PEM", "ssl.truststore.location": c.CA,
	}, errors.Join(certErr, keyErr)
}

// Close removes the files.
func (c *Certificates) Close() error { return os.RemoveAll(c.dir) }
