package egressproxy

import (
	"net/url"
	"slices"
)

var (
	proxyVariables = []string{
		"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "grpc_proxy",
		"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
	}
	// These replace a tool's roots, so they name the bundle that has the system's too.
	bundleVariables = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "HTTPLIB2_CA_CERTS",
		"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "npm_config_cafile",
	}
	fixedVariables = []string{
		"NO_PROXY=localhost,127.0.0.1,::1", "no_proxy=localhost,127.0.0.1,::1",
		"NODE_USE_ENV_PROXY=1",
		// Git otherwise keeps the token back until it gets a 407, which never comes.
		"GIT_HTTP_PROXY_AUTHMETHOD=basic",
	}
)

// Env returns the variables that one boxed command needs; they override its own.
// addr is the proxy's host:port as the box sees it, and token identifies the
// command. launching is the caller's environment, the source of from.env
// credentials. No secret is read here, so a broken source stops no command.
func (p *Proxy) Env(session, token, addr string, launching []string) ([]string, error) {
	settings := p.opts.Settings()
	bundle, additions, err := p.trust.publish(settings.ExtraCA)
	if err != nil {
		return nil, err
	}
	proxy := url.URL{Scheme: "http", Host: addr}
	if token != "" {
		proxy.User = url.UserPassword("policyd", token)
	}
	env := append(slices.Clone(fixedVariables), "NODE_EXTRA_CA_CERTS="+additions)
	env = append(env, clientVariables(p.opts.BundleDir, addr)...)
	for _, name := range proxyVariables {
		env = append(env, name+"="+proxy.String())
	}
	for _, name := range bundleVariables {
		env = append(env, name+"="+bundle)
	}

	s, placeholders := p.session(session), map[string]string{}
	for _, c := range settings.Credentials {
		placeholder, err := s.placeholder(c.Name)
		if err != nil {
			return nil, err
		}
		if c.Env != "" {
			placeholders[c.Env] = placeholder
		}
		// The source is covered too, whether or not its name looks like a secret's.
		if source := c.From.Env; source != "" {
			s.keepVariable(source, launching)
			if placeholders[source] == "" {
				placeholders[source] = placeholder
			}
		}
	}
	for name, placeholder := range placeholders {
		env = append(env, name+"="+placeholder)
	}
	slices.Sort(env)
	return env, nil
}
