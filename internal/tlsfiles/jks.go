package tlsfiles

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the format's
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
)

const (
	jksMagic = "\xfe\xed\xfe\xed\x00\x00\x00\x02"
	// The kinds of entry.
	jksKey, jksTrusted = 1, 2
)

var errDamagedJKS = errors.New("the JKS store is damaged or cut short: copy it again")

// decodeJKS reads a count, the entries, and a digest. Like Java, it does not check the digest without a password.
func decodeJKS(data []byte, p passwords) (found contents, _ error) {
	r, count := cryptobyte.String(data[len(jksMagic):]), uint32(0)
	if !r.ReadUint32(&count) {
		return found, errDamagedJKS
	}
	var keys [][]byte
	for range count {
		var kind uint32
		var name cryptobyte.String
		var der []byte
		const dateSize = 8
		ok, chain := r.ReadUint32(&kind) && r.ReadUint16LengthPrefixed(&name) && r.Skip(dateSize), uint32(1)
		if kind != jksTrusted {
			ok = ok && kind == jksKey && readSized(&r, &der) && r.ReadUint32(&chain)
			keys = append(keys, der)
		}
		for ; ok && chain > 0; chain-- {
			ok = r.ReadUint16LengthPrefixed(&name) && readSized(&r, &der)
			_ = found.addCertificate(der) // Java's own store has authorities that Go does not take.
		}
		if !ok {
			return found, errDamagedJKS
		}
	}
	if len(r) != sha1.Size {
		return found, errDamagedJKS
	}
	if p.store != "" && !bytes.Equal(r, jksDigest(p.store, []byte("Mighty Aphrodite"), data[:len(data)-len(r)])) {
		return found, errStorePassword
	}
	for _, der := range keys {
		if err := found.addKey(der, p); err != nil && !p.skipKeys {
			return found, err
		}
	}
	return found, nil
}

func readSized(r *cryptobyte.String, out *[]byte) bool {
	var size uint32
	return r.ReadUint32(&size) && r.ReadBytes(out, int(size))
}

func jksDigest(password string, parts ...[]byte) []byte {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	sum := sha1.Sum(append(wide, slices.Concat(parts...)...)) //nolint:gosec // the format's
	return sum[:]
}

// openJKS takes a salt, the key under a chain of digests that starts from it, and the key's own digest.
func (s sealedKey) openJKS(password string) []byte {
	if len(s.Data) < 2*sha1.Size {
		return nil
	}
	pad, plain, check := s.Data[:sha1.Size], slices.Clone(s.Data[sha1.Size:len(s.Data)-sha1.Size]), s.Data[len(s.Data)-sha1.Size:]
	for part := range slices.Chunk(plain, sha1.Size) {
		pad = jksDigest(password, pad)
		subtle.XORBytes(part, part, pad)
	}
	if !bytes.Equal(check, jksDigest(password, plain)) {
		return nil
	}
	return plain
}
