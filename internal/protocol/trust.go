package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
)

// Transport returns a copy of the default HTTP transport that also trusts the
// PEM roots, if there are any.
func Transport(roots []byte) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig == nil {
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if len(roots) == 0 {
		return transport, nil
	}
	pool := x509.NewCertPool()
	if trusted := transport.TLSClientConfig.RootCAs; trusted != nil {
		pool = trusted.Clone()
	} else if system, err := x509.SystemCertPool(); err == nil {
		pool = system
	}
	if !pool.AppendCertsFromPEM(roots) {
		return nil, errors.New("the CA certificates hold no certificate in PEM form")
	}
	transport.TLSClientConfig.RootCAs = pool
	return transport, nil
}
