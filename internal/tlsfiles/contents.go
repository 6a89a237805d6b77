package tlsfiles

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
	"software.sslmate.com/src/go-pkcs12"
)

// contents is what a file holds.
type contents struct {
	certificates []*x509.Certificate
	keys         []crypto.Signer
}

type passwords struct {
	store, key string
	// skipKeys is for a file that is read for its authorities, whose keys may have a password that is not known.
	skipKeys bool
}

var errStorePassword = errors.New("the store's password is wrong or missing, or the file is damaged: give the right password")

func decode(data []byte, p passwords) (found contents, err error) {
	var body cryptobyte.String
	switch whole := cryptobyte.String(data); {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return decodeJKS(data, p)
	case !whole.ReadASN1(&body, asn1.SEQUENCE) || !whole.Empty():
		if !bytes.Contains(data, []byte("-----BEGIN")) {
			return found, errors.New("it holds no certificate or key: give a whole PEM, DER, JKS or PKCS #12 file")
		}
		return decodePEM(data, p)
	case bytes.HasPrefix(body, []byte{byte(asn1.INTEGER), 1, 3}): // the version of PKCS #12
		return decodePKCS12(data, p.store)
	case found.addCertificate(data) == nil:
		return found, nil
	}
	err = found.addKey(data, p)
	return found, err
}

// pemBlock also matches PEM that a properties file has joined into one line, which Kafka takes.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z ]*(?:CERTIFICATE|PRIVATE KEY))-----\s*(Proc-Type:[^\n]*\s*DEK-Info: *(\S+))?([^-]*)-----END`)

func decodePEM(data []byte, p passwords) (found contents, _ error) {
	for _, match := range pemBlock.FindAllStringSubmatch(string(data), -1) {
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(match[4]), ""))
		switch kind, cipher := match[1], match[3]; {
		case err != nil:
			err = errors.New("its PEM is damaged: copy it again")
		case kind == "CERTIFICATE":
			_ = found.addCertificate(der) // A bundle of authorities may have one that Go does not take.
		case !strings.HasSuffix(kind, "KEY") || p.skipKeys:
		case cipher != "":
			//nolint:staticcheck // OpenSSL wrote keys so for many years.
			der, _ = x509.DecryptPEMBlock(&pem.Block{Headers: map[string]string{"DEK-Info": cipher}, Bytes: der}, []byte(p.key))
			if found.addKey(der, p) != nil {
				err = errKeyPassword
			}
		default:
			err = found.addKey(der, p)
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

func decodePKCS12(data []byte, password string) (contents, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, password)
	if err == nil {
		return contents{certificates: trusted}, nil
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	signer, isSigner := key.(crypto.Signer)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return contents{}, errStorePassword
	case err != nil:
		return contents{}, fmt.Errorf("%w: give a store with one key, or with authorities that keytool has imported, or convert it with `openssl pkcs12 -nodes`", err)
	case !isSigner:
		return contents{}, errNoKey
	}
	return contents{append([]*x509.Certificate{first}, others...), []crypto.Signer{signer}}, nil
}

func (c *contents) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		c.certificates = append(c.certificates, certificate)
	}
	return err
}

func (c *contents) addKey(der []byte, p passwords) error {
	key, err := parseKey(der, p.key)
	if err == nil {
		c.keys = append(c.keys, key)
	}
	return err
}

// identities pairs each key with its certificate and that one's issuers. A store keeps them in no order, among others.
func (c *contents) identities() (all []tls.Certificate) {
	for _, key := range c.keys {
		public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		at := slices.IndexFunc(c.certificates, func(certificate *x509.Certificate) bool { return public.Equal(certificate.PublicKey) })
		if at < 0 {
			continue
		}
		identity, left := tls.Certificate{PrivateKey: key, Leaf: c.certificates[at]}, slices.Clone(c.certificates)
		for at >= 0 {
			last := left[at]
			identity.Certificate, left = append(identity.Certificate, last.Raw), slices.DeleteFunc(left, last.Equal)
			at = slices.IndexFunc(left, func(issuer *x509.Certificate) bool { return bytes.Equal(issuer.RawSubject, last.RawIssuer) })
		}
		all = append(all, identity)
	}
	return all
}
