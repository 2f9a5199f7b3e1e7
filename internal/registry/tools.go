package registry

import (
	"cmp"
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

// tool is one package manager.
type tool struct {
	name string
	// programs are its names on PATH. The first that is installed is run with args,
	// unless args is nil: some tools cannot be asked.
	programs, args []string
	// read returns the registries' URLs from what it printed and from its settings.
	read func(output string, environ hosttool.Environ) []string
	// authority returns the PEM file that it is told to verify servers with, if any.
	authority func(output string, environ hosttool.Environ) string
	// queries are paths below a registry to which a POST changes nothing.
	queries []string
	index   *index
}

const (
	pypi         = "https://pypi.org/simple"
	cratesIndex  = "https://index.crates.io"
	mavenCentral = "https://repo.maven.apache.org/maven2"
	// noIndex is a path that no request has.
	noIndex = "\x00"
)

var npmAudits = []string{"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits/quick", "/-/npm/v1/security/audits"}

var tools = []*tool{
	{name: "go", programs: []string{"go"}, args: []string{"env", "GOPROXY", "GOSUMDB"}, read: readGo},
	{name: "npm", programs: []string{"npm"}, args: []string{"config", "list", "--json"}, read: readNPM, authority: npmAuthority, queries: npmAudits, index: npmIndex},
	{name: "pnpm", programs: []string{"pnpm"}, args: []string{"config", "get", "registry"}, read: readURLs, queries: npmAudits, index: npmIndex},
	{name: "yarn", programs: []string{"yarn"}, args: []string{"config", "get", "registry"}, read: readURLs, queries: npmAudits, index: npmIndex},
	{name: "yarn", programs: []string{"yarn"}, args: []string{"config", "get", "npmRegistryServer"}, read: readURLs, queries: npmAudits, index: npmIndex},
	{name: "pip", programs: []string{"pip3", "pip"}, args: []string{"config", "list"}, read: readPip, authority: pipAuthority, index: pythonIndex},
	{name: "uv", programs: []string{"uv"}, read: readUV, index: pythonIndex},
	{name: "cargo", programs: []string{"cargo"}, read: readCargo, authority: cargoAuthority, index: cargoIndex},
	{name: "maven", programs: []string{"mvn"}, read: readMaven},
	{name: "gem", programs: []string{"gem"}, args: []string{"sources", "--list"}, read: readURLs},
}

// fileHosts are where well-known indexes keep their files. A tool with a lock file
// or a warm cache goes there without fetching the index that would name them.
var fileHosts = map[string]string{
	"pypi.org":        "files.pythonhosted.org",
	"index.crates.io": "static.crates.io",
	"rubygems.org":    "index.rubygems.org",
}

// offline keeps a question from starting a download or leaving files.
var offline = []string{
	"GOTOOLCHAIN=local", "COREPACK_ENABLE_NETWORK=0", "PIP_DISABLE_PIP_VERSION_CHECK=1",
	"npm_config_update_notifier=false", "npm_config_logs_max=0",
}

// registries returns nothing for a tool that is not installed.
func (t *tool) registries(ctx context.Context, environ hosttool.Environ) (urls []string, caFile string, err error) {
	for _, program := range t.programs {
		path, err := environ.Find(program)
		if err != nil {
			continue
		}
		var output []byte
		if t.args != nil {
			if output, err = environ.Output(ctx, append([]string{path}, t.args...)...); err != nil {
				return nil, "", err
			}
		}
		if t.authority != nil {
			caFile = t.authority(string(output), environ)
		}
		return t.read(string(output), environ), caFile, nil
	}
	return nil, "", nil
}

var anyURL = regexp.MustCompile(`https?://[^\s"',|\\]+`)

func readURLs(output string, _ hosttool.Environ) []string { return anyURL.FindAllString(output, -1) }

// readGo takes a line of proxies, then one of "name[+key] [url]".
func readGo(output string, _ hosttool.Environ) (urls []string) {
	proxies, sumdb, _ := strings.Cut(output, "\n")
	entries := strings.FieldsFunc(proxies, func(c rune) bool { return c == ',' || c == '|' || c == ' ' })
	if fields := strings.Fields(sumdb); len(fields) > 0 {
		name, _, _ := strings.Cut(fields[0], "+")
		entries = append(entries, append([]string{name}, fields[1:]...)[len(fields)-1])
	}
	for _, entry := range entries {
		if strings.Contains(entry, "://") {
			urls = append(urls, entry)
		} else if strings.ContainsAny(entry, ".:") { // not "direct" or "off"
			urls = append(urls, "https://"+entry)
		}
	}
	return urls
}

func readNPM(output string, _ hosttool.Environ) (urls []string) {
	for key, value := range gjson.Parse(output).ForEach {
		if npmRegistryKey.MatchString(key.Str) {
			urls = append(urls, value.Str)
		}
	}
	return urls
}

// readPip takes lines of section.key='value'. pip does not print its default.
func readPip(output string, _ hosttool.Environ) []string {
	all := settings(output)
	main, extra := pypi, ""
	for _, section := range []string{"global", "install", ":env:"} {
		main, extra = cmp.Or(all[section+".index-url"], main), cmp.Or(all[section+".extra-index-url"], extra)
	}
	return anyURL.FindAllString(main+" "+extra, -1)
}

var uvIndexLine = regexp.MustCompile(`(?m)^\s*(url|index-url|extra-index-url)\s*=.*`)

func readUV(_ string, environ hosttool.Environ) []string {
	text := readFile(environ, "~/.config/uv/uv.toml")
	given := append(uvIndexLine.FindAllString(text, -1), environ.Get("UV_INDEX"), environ.Get("UV_EXTRA_INDEX_URL"))
	if main := cmp.Or(environ.Get("UV_DEFAULT_INDEX", "UV_INDEX_URL"), settings(text)["index-url"]); main != "" {
		given = append(given, main)
	} else if settings(text)["default"] != "true" {
		given = append(given, pypi)
	}
	return anyURL.FindAllString(strings.Join(given, " "), -1)
}

// A registry kept in git is left out: its host would be a whole forge.
var cargoRegistry = regexp.MustCompile(`(?m)^[^#\n]*["']sparse\+(https?://[^"']+)`)

func cargoConfig(environ hosttool.Environ) string {
	home := cmp.Or(environ.Get("CARGO_HOME"), "~/.cargo")
	return cmp.Or(readFile(environ, filepath.Join(home, "config")), readFile(environ, filepath.Join(home, "config.toml")))
}

func readCargo(_ string, environ hosttool.Environ) (urls []string) {
	text := cargoConfig(environ)
	for _, match := range cargoRegistry.FindAllStringSubmatch(text, -1) {
		urls = append(urls, match[1])
	}
	if settings(text)["replace-with"] == "" {
		urls = append(urls, cratesIndex)
	}
	return urls
}

func readMaven(_ string, environ hosttool.Environ) []string {
	var config struct {
		Mirrors []struct {
			URL string `xml:"url"`
			Of  string `xml:"mirrorOf"`
		} `xml:"mirrors>mirror"`
	}
	_ = xml.Unmarshal([]byte(readFile(environ, "~/.m2/settings.xml")), &config) // a missing file has no mirrors
	urls := []string{mavenCentral}
	for _, mirror := range config.Mirrors {
		urls = append(urls, strings.TrimSpace(mirror.URL))
		if mirrorsCentral.MatchString(mirror.Of) && !strings.Contains(mirror.Of, "!central") {
			urls[0] = ""
		}
	}
	return urls
}

var mirrorsCentral = regexp.MustCompile(`(^|,)\s*(central|\*|external:\*)\s*(,|$)`)

func readFile(environ hosttool.Environ, path string) string {
	data, _ := os.ReadFile(environ.Expand(path)) // a missing file sets nothing
	return strings.TrimPrefix(string(data), "\uFEFF")
}

// settings reads lines of key=value, whatever section they are in.
func settings(text string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, "="); ok {
			all[strings.TrimSpace(key)] = strings.Trim(value, " \t\r\n\"'")
		}
	}
	return all
}
