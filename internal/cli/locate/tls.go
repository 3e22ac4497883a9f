package locate

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
)

// trustOnly accepts a server only if it shows a certificate from this file. With no file it returns nil.
//
// The usual check would fail for a `brood up` on this machine, as its certificate need not name the local address.
func trustOnly(certFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	verify := func(state tls.ConnectionState) error {
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
				return nil
			}
		}
		return fmt.Errorf("the server's certificate is not the one in %s", certFile)
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify}, nil
}
