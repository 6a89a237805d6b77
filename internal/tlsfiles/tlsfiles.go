// Package tlsfiles makes a TLS client's settings from PEM files and from Java's stores.
package tlsfiles

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/smallfile"
)

// Files names what a client trusts and presents. A file's kind, which is PEM, DER, JKS or PKCS #12, is told by its content.
type Files struct {
	CAFile, CertFile, KeyFile      string
	Truststore, TruststorePassword string
	Keystore, KeystorePassword     string
	// KeyPassword defaults to KeystorePassword.
	KeyPassword string
	// Authorities, Chain and Key are PEM itself.
	Authorities, Chain, Key string
	// AnyHost checks who signed the server's certificate, and not whose name is in it.
	AnyHost bool
}

// Given reports whether there is anything to trust or to present.
func (f Files) Given() bool {
	return cmp.Or(f.CAFile, f.CertFile, f.KeyFile, f.Truststore, f.Keystore, f.Authorities, f.Chain, f.Key) != ""
}

// Load is Files.Load for three files.
func Load(ca, cert, key string) (*tls.Config, error) {
	return Files{CAFile: ca, CertFile: cert, KeyFile: key}.Load()
}

// Load reads the files as they are now. Without an authority it trusts the system's.
func (f Files) Load() (_ *tls.Config, err error) {
	config := &tls.Config{}
	if config.RootCAs, err = f.authorities(); err != nil {
		return nil, err
	}
	if config.Certificates, err = f.identities(); err != nil {
		return nil, err
	}
	if f.AnyHost {
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(config.RootCAs, state.PeerCertificates) }
	}
	return config, nil
}

func verifyChain(roots *x509.CertPool, chain []*x509.Certificate) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}

// input is a file, or text in place of one.
type input struct{ name, path, text string }

func file(path string) input { return input{name: path, path: path} }

// mostBytes is several times Java's own store of every public authority.
const mostBytes = 4 << 20

// Read refuses a file that is too large to be a certificate, a key or a store.
func Read(path string) ([]byte, error) {
	return smallfile.Read(path, mostBytes, fmt.Errorf("%s is larger than 4 MiB: give a certificate, a key or a store", path))
}

func (in input) open(passwords passwords) (found contents, err error) {
	defer func() {
		if recover() != nil { // A library does so at a cipher text of the wrong length.
			err = fmt.Errorf("%s is damaged: copy it again", in.name)
		}
	}()
	data := []byte(in.text)
	if in.path != "" {
		if data, err = Read(in.path); err != nil {
			return found, err
		}
	}
	if found, err = decode(data, passwords); err != nil {
		err = fmt.Errorf("%s: %w", in.name, err)
	}
	return found, err
}

func given(inputs ...input) []input {
	return slices.DeleteFunc(inputs, func(in input) bool { return in.path+in.text == "" })
}

func (f Files) authorities() (pool *x509.CertPool, _ error) {
	for _, in := range given(file(f.CAFile), file(f.Truststore), input{name: "the authority's text", text: f.Authorities}) {
		found, err := in.open(passwords{store: f.TruststorePassword, skipKeys: true})
		if err != nil {
			return nil, fmt.Errorf("read the certificate authority: %w", err)
		} else if len(found.certificates) == 0 {
			return nil, fmt.Errorf("%s holds no certificate: give the authority's certificate in PEM form, or a JKS or PKCS #12 store", in.name)
		}
		if pool == nil {
			pool = x509.NewCertPool()
		}
		for _, certificate := range found.certificates {
			pool.AddCert(certificate)
		}
	}
	return pool, nil
}

// identities has one for each key, of which the handshake picks the first that the server can take.
func (f Files) identities() ([]tls.Certificate, error) {
	inputs := given(file(f.CertFile), file(f.KeyFile), file(f.Keystore), input{name: "the certificate's text", text: f.Chain}, input{name: "the key's text", text: f.Key})
	if len(inputs) == 0 {
		return nil, nil
	}
	var all contents
	for _, in := range inputs {
		found, err := in.open(passwords{store: cmp.Or(f.KeystorePassword, f.KeyPassword), key: cmp.Or(f.KeyPassword, f.KeystorePassword)})
		if err != nil {
			return nil, fmt.Errorf("read the client certificate and its key: %w", err)
		}
		all.certificates, all.keys = append(all.certificates, found.certificates...), append(all.keys, found.keys...)
	}
	if len(all.keys) == 0 || len(all.certificates) == 0 {
		return nil, errors.New("the client certificate and its key must both be given: name both files, or a store that has both")
	}
	identities := all.identities()
	if identities == nil {
		return nil, errors.New("the client's key does not match its certificate: give the two that belong together")
	}
	return identities, nil
}
