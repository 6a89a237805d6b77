package mysql

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
)

// fixedBinaryConverter gives MariaDB's UUID, INET4 and INET6 the text that the server shows. The log has their bytes
// in the order of that text, whatever order the table keeps them in, and without trailing zeros.
func fixedBinaryConverter(t columnType) converter {
	return func(dst, data []byte) ([]byte, error) {
		var whole [16]byte
		switch copy(whole[:], data); {
		case len(data) > t.size:
			return dst, fmt.Errorf("%w: its %s has %d bytes", errMalformed, t.name, len(data))
		case t.name == "uuid":
			return appendUUID(dst, whole), nil
		case t.name == "inet4":
			return netip.AddrFrom4([4]byte(whole[:])).AppendTo(dst), nil
		}
		return appendInet6(dst, whole), nil
	}
}

func appendUUID(dst []byte, id [16]byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// appendInet6 departs from RFC 5952 as the server does: it shortens even one group of zeros, and shows what follows
// six of them as IPv4.
func appendInet6(dst []byte, address [16]byte) []byte {
	group := func(i int) uint64 { return uint64(binary.BigEndian.Uint16(address[2*i:])) }
	gapStart, gapEnd := -1, -1
	for start, i := 0, 0; i < 8; i++ {
		if group(i) != 0 {
			start = i + 1
		} else if i+1-start > gapEnd-gapStart {
			gapStart, gapEnd = start, i+1
		}
	}
	endsInIPv4 := gapStart == 0 && (gapEnd == 6 || gapEnd == 5 && group(5) == 0xFFFF)
	for i := 0; i < 8; i++ {
		if i == gapStart {
			dst, i = append(dst, "::"...), gapEnd-1
			continue
		}
		if i > 0 && i != gapEnd {
			dst = append(dst, ':')
		}
		if i == 6 && endsInIPv4 {
			return netip.AddrFrom4([4]byte(address[12:])).AppendTo(dst)
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}
