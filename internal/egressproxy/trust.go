package egressproxy

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, Alpine
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS
}

// trust is who believes whom: the roots that boxes get, and those that upstream
// servers are checked against. The proxy's own authority is only among the first.
type trust struct {
	keyFile, bundleDir string
	environ            hosttool.Environ

	mu        sync.Mutex
	ca        *authority
	published string // the version of the extra CA file that is in the bundle
}

func newTrust(opts Options) *trust {
	return &trust{keyFile: filepath.Join(opts.Dir, "ca-key.pem"), bundleDir: opts.BundleDir, environ: opts.Environ}
}

func (t *trust) authority() (_ *authority, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ca == nil {
		t.ca, err = loadAuthority(t.keyFile)
	}
	return t.ca, err
}

// version changes when the file does. It is never empty.
func (t *trust) version(path string) string {
	if info, err := os.Stat(t.environ.Expand(path)); err == nil {
		return fmt.Sprint(path, info.ModTime(), info.Size())
	}
	return path + " is missing"
}

// publish returns the paths of two files: all the roots that a box needs, and
// only those that the system lacks.
func (t *trust) publish(extraCA string) (bundle, additions string, err error) {
	ca, err := t.authority()
	if err != nil {
		return "", "", err
	}
	bundle, additions = filepath.Join(t.bundleDir, "bundle.pem"), filepath.Join(t.bundleDir, "ca.pem")
	t.mu.Lock()
	defer t.mu.Unlock()
	version := t.version(extraCA)
	if _, err := os.Stat(bundle); err == nil && t.published == version {
		return bundle, additions, nil
	}
	extra, _ := t.certificates(extraCA) // a bad file fails requests, in roots, and not every command
	added := slices.Concat(certificatePEM(ca.root.Leaf.Raw), extra)
	var system []byte
	for _, path := range append([]string{t.environ.Get("SSL_CERT_FILE")}, systemBundles...) {
		if system, _ = t.certificates(path); len(system) > 0 {
			break
		}
	}
	all := slices.Concat(added, system)
	files := clientFiles(bundle, all)
	files[additions], files[bundle] = added, all
	for path, data := range files {
		if old, _ := os.ReadFile(path); bytes.Equal(old, data) {
			continue
		}
		if err := writeFile(path, data, 0o644); err != nil {
			return "", "", fmt.Errorf("cannot write the proxy's certificates: %w", err)
		}
	}
	t.published = version
	return bundle, additions, nil
}

// roots are what upstream servers are verified against.
func (t *trust) roots(extraCA string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("cannot load the system's certificates: %w", err)
	}
	for setting, path := range map[string]string{"SSL_CERT_FILE": t.environ.Get("SSL_CERT_FILE"), "network.extra_ca": extraCA} {
		certs, err := t.certificates(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		pool.AppendCertsFromPEM(certs)
	}
	return pool, nil
}

// certificates returns a PEM file's certificates, without any key kept beside them.
func (t *trust) certificates(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(t.environ.Expand(path))
	if err != nil {
		return nil, err
	}
	var certs []byte
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, certificatePEM(block.Bytes)...)
		}
	}
	if len(certs) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return certs, nil
}
