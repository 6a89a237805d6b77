package testserver

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

// Keystore has keytool put the certificate and its key in a store of that kind, which is JKS or PKCS12.
func (c *Certificates) Keystore(path, kind, password, keyPassword string) error {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	if err != nil {
		return err
	}
	// keytool imports a key only from another store.
	const middlePassword = "middle"
	middle := filepath.Join(filepath.Dir(path), "middle-"+filepath.Base(path))
	content, err := pkcs12.Modern.Encode(pair.PrivateKey, pair.Leaf, nil, middlePassword)
	if err == nil {
		err = os.WriteFile(middle, content, 0o600)
	}
	if err != nil {
		return err
	}
	return keytool("-importkeystore", "-srckeystore", middle, "-srcstorepass", middlePassword, "-srcalias", "1",
		"-destkeystore", path, "-deststoretype", kind, "-deststorepass", password, "-destkeypass", keyPassword)
}

// Truststore has keytool add the authority to a store, which it makes if need be.
func (c *Certificates) Truststore(path, kind, password string) error {
	return keytool("-importcert", "-file", c.CA, "-alias", filepath.Base(c.dir), "-keystore", path, "-storetype", kind, "-storepass", password)
}

func keytool(arguments ...string) error {
	if output, err := exec.Command("keytool", slices.Concat([]string{"-J-XX:TieredStopAtLevel=1"}, arguments, []string{"-noprompt"})...).CombinedOutput(); err != nil {
		return fmt.Errorf("keytool: %w: %s", err, output)
	}
	return nil
}
