package program

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that reach hosts.
var network = table{
	"curl": {flags: exact(`X,request= url= H,header= d,data= data-ascii= data-binary= data-raw= data-urlencode= json=
		F,form= form-string= T,upload-file=r o,output= output-dir= O,remote-name remote-name-all D,dump-header=w
		c,cookie-jar=w b,cookie= K,config=r netrc-file=r cacert=r capath= E,cert= key=r trace=w trace-ascii=w stderr=w
		u,user= U,proxy-user= A,user-agent= e,referer= x,proxy= noproxy= w,write-out= m,max-time= connect-timeout=
		retry= retry-delay= retry-max-time= max-redirs= max-filesize= limit-rate= r,range= C,continue-at= z,time-cond=
		resolve= connect-to= interface= unix-socket= oauth2-bearer= aws-sigv4= proto= proto-redir= url-query=
		etag-save=w etag-compare=r libcurl=w hsts=w alt-svc=w preproxy= socks5= socks5-hostname= proxy-header= request-target=
		ciphers= cert-type= key-type= pass= pinnedpubkey= dns-servers= local-port= keepalive-time= parallel-max= variable=
		y,speed-time= Y,speed-limit= Q,quote= s,silent S,show-error f,fail L,location k,insecure i,include I,head
		G,get v,verbose N,no-buffer g,globoff J,remote-header-name n,netrc compressed create-dirs 4,ipv4 6,ipv6`), does: curl},
	"wget": {flags: exact(`O,output-document=w o,output-file=w a,append-output=w i,input-file=r P,directory-prefix=
		post-data= post-file=r body-data= body-file=r method= header= user= password= U,user-agent= referer=
		load-cookies=r save-cookies=w ca-certificate=r e,execute= t,tries= T,timeout= w,wait= l,level= A,accept= R,reject=
		D,domains= limit-rate= q,quiet c,continue r,recursive m,mirror S,server-response N,timestamping spider
		-nc,no-clobber -nv,no-verbose -np,no-parent -nd,no-directories -nH,no-host-directories`), does: wget},
	// A key given with -i is used, and not shown to the agent, so it is no read.
	"ssh":  {flags: leading("B= b= c= D= E=w e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w= 4 6 A C f G N n q T t v X Y"), does: ssh},
	"sftp": {flags: exact(scpFlags + "b=r B= R= s="), does: ssh},
	"scp":  {flags: exact(scpFlags), does: scp},
}

const scpFlags = "c= D= F= i= J= l= o= P= S= X= r,recursive 3 4 6 C O p q v "

// reach adds the effect of reaching a URL that may have holes.
func (c *call) reach(method, address string) {
	c.Budget.Spend(256)
	if lead := word.Lead(address); lead != address {
		// The host is known only if it ends before the first hole.
		if _, rest, _ := strings.Cut(lead, "://"); !strings.ContainsAny(rest, "/?#") {
			address = openPort(lead)
		}
	}
	// A stray % in the path makes no difference to the host.
	e := action.URLEffect(method, word.Show(address))
	if e.Unknown && strings.Contains(address, "%") {
		e = action.URLEffect(method, strings.ReplaceAll(word.Show(address), "%", "%25"))
	}
	if !word.Known(address) && strings.HasSuffix(address, ":"+word.Hole("")) {
		e.Port = 0
	}
	e.URLPath = strings.ReplaceAll(e.URLPath, word.Mark, "%00")
	c.Effects = append(c.Effects, e)
}

// openPort keeps the host of "http://localhost:$PORT". Any other name before
// a colon may be a user's.
func openPort(lead string) string {
	if strings.HasSuffix(lead, "://localhost:") || strings.HasSuffix(lead, "://127.0.0.1:") {
		return lead + word.Hole("")
	}
	return ""
}

// fetch is reach for curl and wget, which assume HTTP. It returns the name
// under which they would save the reply.
func (c *call) fetch(method string, w word.Word) word.Word {
	address := w.Text
	if len(address) > 5 && strings.EqualFold(address[:5], "file:") {
		name := strings.TrimPrefix(strings.TrimPrefix(address[5:], "//localhost"), "//")
		if plain, err := url.PathUnescape(name); err == nil {
			name = plain
		}
		if method == "PUT" {
			c.touch(writes, word.Of(name))
		} else {
			c.touch(reads, word.Of(name))
		}
	} else {
		if !strings.Contains(word.Lead(address), "://") {
			address = "http://" + address
		}
		c.reach(method, address)
	}
	address, _, _ = strings.Cut(address, "?")
	return word.Of("./" + path.Base(address))
}

// method is the HTTP method that a flag names, or else the implied one.
func (c *call) method(flag, implied string) string {
	given, ok := c.Value(flag)
	switch {
	case !ok:
		return implied
	case !word.Known(given.Text):
		return ""
	}
	return strings.ToUpper(given.Text)
}

// save writes a download's name in dir, if one was given.
func (c *call) save(dir, name word.Word) {
	if dir.Text != "" {
		name = word.Of(dir.Text + "/" + strings.TrimPrefix(name.Text, "./"))
	}
	c.touch(writes, name)
}

func curl(c *call) {
	method := "GET"
	switch {
	case c.Has("--head"):
		method = "HEAD"
	case c.Has("--get"):
	case c.Has("--upload-file"):
		method = "PUT"
	case c.Has("--data", "--data-ascii", "--data-binary", "--data-raw", "--data-urlencode", "--json", "--form", "--form-string"):
		method = "POST"
	}
	method = c.method("--request", method)
	var names []word.Word
	for _, w := range append(c.Values("--url"), c.operands...) {
		names = append(names, c.fetch(method, w))
	}
	if !c.Has("--remote-name", "--remote-name-all") {
		names = nil
	}
	dir, _ := c.Value("--output-dir")
	for _, name := range append(names, c.Values("--output")...) {
		if name.Text != "-" {
			c.save(dir, name)
		}
	}
	for _, f := range c.Flags {
		if name := curlInput(f.Name, f.Value.Text); name != "-" {
			c.touch(reads, word.Of(name))
		}
	}
}

// curlInput is the file that a flag's value has curl read, or "".
func curlInput(flag, value string) string {
	switch flag {
	case "--data", "--data-ascii", "--data-binary", "--json", "--header":
		if name, ok := strings.CutPrefix(value, "@"); ok {
			return name
		}
	case "--data-urlencode", "--url-query", "--variable":
		if key, name, _ := strings.Cut(value, "@"); !strings.Contains(key, "=") {
			return name
		}
	case "--form":
		if _, content, _ := strings.Cut(value, "="); strings.HasPrefix(content, "@") || strings.HasPrefix(content, "<") {
			name, _, _ := strings.Cut(content[1:], ";")
			return strings.Trim(name, `"`)
		}
	}
	return ""
}

func wget(c *call) {
	method := "GET"
	if c.Has("--post-data", "--post-file") {
		method = "POST"
	}
	method = c.method("--method", method)
	saves := !c.Has("--output-document", "--spider")
	dir, _ := c.Value("--directory-prefix")
	for _, w := range c.operands {
		if name := c.fetch(method, w); saves {
			c.save(dir, name)
		}
	}
}

// login reaches [user@]host, or an ssh:// URL, on the port given if there is one.
func (c *call) login(host string, port word.Word) {
	if !strings.Contains(host, "://") {
		host = "ssh://" + host[strings.LastIndexByte(host, '@')+1:]
	}
	c.reach("", host)
	e := &c.Effects[len(c.Effects)-1]
	n, _ := strconv.Atoi(port.Text)
	if e.URLPath = ""; !e.Unknown {
		e.Port = cmp.Or(n, e.Port, 22)
	}
}

// remoteHost splits host:path, as scp and git read it.
func remoteHost(name string) (string, bool) {
	if strings.Contains(name, "://") {
		return name, true
	}
	if end := strings.Index(name, "]:"); end > 0 && !strings.Contains(name[:end], "/") {
		return name[:end+1], true
	}
	host, _, ok := strings.Cut(name, ":")
	return host, ok && host != "" && !strings.Contains(host, "/")
}

// ssh's command runs on another machine, so it has no effects on this one.
func ssh(c *call) {
	if len(c.operands) == 0 || c.Has("-G") {
		return
	}
	host := c.operands[0].Text
	if remote, ok := remoteHost(host); ok {
		host = remote
	}
	port, _ := c.Value("-p", "-P")
	c.login(host, port)
}

func scp(c *call) {
	descends := c.Has("--recursive")
	port, _ := c.Value("-P")
	c.operands = slices.Clone(c.operands)
	for i, w := range c.operands {
		host, remote := remoteHost(w.Text)
		switch {
		case remote:
			c.login(host, port)
			c.operands[i] = word.Of(strings.TrimPrefix(w.Text, host+":"))
		case i < len(c.operands)-1:
			c.touch(recursive(reads, descends), w)
		default:
			c.deliver(recursive(writes, descends))
		}
	}
}
