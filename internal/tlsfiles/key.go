package tlsfiles

import (
	"crypto"
	"crypto/cipher"
	"crypto/des" //nolint:gosec // to read what others wrote
	"crypto/md5" //nolint:gosec // the same
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"

	"github.com/youmark/pkcs8"
)

var (
	errNoKey       = errors.New("its key is damaged, or is not RSA, ECDSA or Ed25519: give another")
	errKeyPassword = errors.New("the key's password is wrong or missing: give the right password")
)

// sealedKey is PKCS #8's EncryptedPrivateKeyInfo.
type sealedKey struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

const (
	oidPBES2  = "1.2.840.113549.1.5.13"
	oidMD5DES = "1.2.840.113549.1.5.3"
	oidJKS    = "1.3.6.1.4.1.42.2.17.1.1"
)

// parseKey reads PKCS #1, SEC 1, and PKCS #8 with or without a password.
func parseKey(der []byte, password string) (crypto.Signer, error) {
	var sealed sealedKey
	if _, err := asn1.Unmarshal(der, &sealed); err != nil {
		return parsePlainKey(der)
	}
	var key any
	var err error
	switch sealed.Algorithm.Algorithm.String() {
	case oidPBES2:
		key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	case oidMD5DES:
		key, err = x509.ParsePKCS8PrivateKey(sealed.openMD5DES(password))
	case oidJKS:
		key, err = x509.ParsePKCS8PrivateKey(sealed.openJKS(password))
	default:
		return nil, errors.New("its key has a cipher that Tailrace does not read: convert it with `openssl pkcs8 -topk8 -v2 aes256`")
	}
	if signer, isSigner := key.(crypto.Signer); err == nil && isSigner {
		return signer, nil
	}
	return nil, errKeyPassword
}

func parsePlainKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(der)
	if signer, isSigner := key.(crypto.Signer); isSigner {
		return signer, nil
	}
	return nil, errNoKey
}

// openMD5DES follows RFC 8018's PBES1, which pgjdbc's manual prescribes. It leaves the padding, which the key's parser ignores.
func (s sealedKey) openMD5DES(password string) []byte {
	var parameters struct {
		Salt   []byte
		Rounds int
	}
	if _, err := asn1.Unmarshal(s.Algorithm.Parameters.FullBytes, &parameters); err != nil || len(s.Data)%des.BlockSize != 0 || parameters.Rounds > 1<<24 {
		return nil
	}
	derived := md5.Sum(slices.Concat([]byte(password), parameters.Salt)) //nolint:gosec // the format's
	for range parameters.Rounds - 1 {
		derived = md5.Sum(derived[:]) //nolint:gosec // the format's
	}
	block, _ := des.NewCipher(derived[:des.BlockSize]) //nolint:gosec // the format's
	plain := make([]byte, len(s.Data))
	cipher.NewCBCDecrypter(block, derived[des.BlockSize:]).CryptBlocks(plain, s.Data)
	return plain
}
