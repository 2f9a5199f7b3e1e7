package egressproxy

import (
	"crypto/sha1" //nolint:gosec // the keystore format's checksum
	_ "embed"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
)

// The files for clients that no plain variable can point at the proxy or its authority.
const (
	javaStoreFile = "java.jks"
	nodeFetchFile = "fetch.cjs"
	wgetFile      = "wgetrc" // wget on GnuTLS ignores SSL_CERT_FILE
)

//go:embed fetch.cjs
var nodeFetch []byte

// clientFiles returns those files by path. They lie beside bundle, which holds roots.
func clientFiles(bundle string, roots []byte) map[string][]byte {
	dir := filepath.Dir(bundle)
	return map[string][]byte{
		filepath.Join(dir, javaStoreFile): javaStore(roots),
		filepath.Join(dir, nodeFetchFile): nodeFetch,
		filepath.Join(dir, wgetFile):      []byte("ca_certificate = " + bundle + "\n"),
	}
}

// clientVariables name the files in dir, and for Java the proxy at addr.
func clientVariables(dir, addr string) []string {
	host, port, _ := net.SplitHostPort(addr)
	// The JVM knows both kinds of quote and no escapes.
	store := `"` + strings.ReplaceAll(filepath.Join(dir, javaStoreFile), `"`, `"'"'"`) + `"`
	preload := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(dir, nodeFetchFile)) + `"`
	return []string{
		fmt.Sprintf("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s"+
			" -Djavax.net.ssl.trustStore=%[3]s -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=%[4]s",
			host, port, store, javaStorePassword),
		"NODE_OPTIONS=--require " + preload,
		"WGETRC=" + filepath.Join(dir, wgetFile),
	}
}

// javaStorePassword is the customary one. It only keys the checksum.
const javaStorePassword = "changeit"

// javaStore writes PEM certificates as a JKS keystore, which every Java reads.
func javaStore(roots []byte) []byte {
	const magic, version, trustedCertificate = 0xFEEDFEED, 2, 2
	big := binary.BigEndian
	text := func(to []byte, s string) []byte { return append(big.AppendUint16(to, uint16(len(s))), s...) }
	var entries []byte
	var count uint32
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		count++
		entries = text(big.AppendUint32(entries, trustedCertificate), fmt.Sprint("root", count))
		entries = text(big.AppendUint64(entries, 0), "X.509") // the 0 is the entry's date
		entries = append(big.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
	}
	store := append(big.AppendUint32(big.AppendUint32(big.AppendUint32(nil, magic), version), count), entries...)
	var key []byte
	for _, c := range javaStorePassword {
		key = big.AppendUint16(key, uint16(c))
	}
	sum := sha1.Sum(slices.Concat(key, []byte("Mighty Aphrodite"), store)) //nolint:gosec // as the format has it
	return append(store, sum[:]...)
}
