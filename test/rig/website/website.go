// Package website is a TLS server on loopback with a certificate authority of its own.
package website

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Request is what the site saw of one request.
type Request struct {
	Method, Path string
	Header       http.Header
}

// Site is a running server.
type Site struct {
	Host string // "localhost:PORT"
	URL  string // "https://localhost:PORT"
	CA   string // the authority's certificate, as PEM

	server   *httptest.Server
	mu       sync.Mutex
	requests []Request
}

// Serve starts a site. Its certificate is for localhost and any other names given.
func Serve(handler http.Handler, names ...string) (*Site, error) {
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test website authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	leaf, err := issue(&x509.Certificate{
		DNSNames: append([]string{"localhost"}, names...), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca)
	if err != nil {
		return nil, err
	}
	s := &Site{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}))}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Method, r.URL.Path, r.Header.Clone()})
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	s.server.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf}}
	s.server.EnableHTTP2 = true
	s.server.StartTLS()
	_, port, err := net.SplitHostPort(s.server.Listener.Addr().String())
	s.Host = "localhost:" + port
	s.URL = "https://" + s.Host
	return s, err
}

// issue gives a certificate a new key and signs it, with that key if there is no issuer.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Requests returns the requests that have arrived, in order.
func (s *Site) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Close stops the site.
func (s *Site) Close() { s.server.Close() }
