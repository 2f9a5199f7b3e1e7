package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
)

const (
	allowed  = "allow default"
	discard  = "ask default git-discard"
	outside  = "ask default write-outside"
	unboxing = "ask default outside-box"
	newHost  = "ask default unknown-host"
	lifted   = "allow default, by r"
	byUser   = "deny user r"
	boxOff   = "box: {mode: off}\n"
)

// rule is a list of one rule, whose id is r.
func rule(body string) string { return "[{id: r, " + body + "}]" }

func rego(body string) string { return "package policyd\n\n" + body + "\n" }

type wants = map[string]string

func TestDeciding(t *testing.T) {
	denyMake, askMake, allowMake := rule("deny: {command: make}"), rule("ask: {command: make}"), rule("allow: {command: make}")
	allowGit := rule("allow: {command: git}")
	for _, c := range []struct {
		name, managed, user, project string
		want                         wants
	}{
		{name: "no rules", want: wants{"ls": allowed, "": allowed, "git reset --hard": discard, "echo 'a": "ask default unparsed", "mcp__a__b": allowed}},
		{name: "hardline is first", managed: "mode: observe", user: "mode: observe\n" + boxOff + "rules: " + rule("allow: {command: reboot}"), want: wants{"reboot": "deny hardline shutdown"}},
		{name: "hardline before a managed deny", managed: rule("deny: {command: reboot}"), want: wants{"reboot": "deny hardline shutdown"}},
		{name: "managed deny before user deny", managed: denyMake, user: denyMake, want: wants{"make": "deny managed r"}},
		{name: "user deny before managed ask", managed: askMake, user: denyMake, want: wants{"make": byUser}},
		{name: "managed ask before user ask", managed: askMake, user: askMake, want: wants{"make": "ask managed r"}},
		{name: "user ask before default ask", user: rule("ask: {command: git}"), want: wants{"git reset --hard": "ask user r"}},
		{name: "allow leaves a managed ask", managed: askMake, user: allowMake, want: wants{"make": "ask managed r"}},
		{name: "allow leaves a managed deny", managed: denyMake, user: allowMake, want: wants{"make": "deny managed r"}},
		{name: "managed allow leaves a user deny", managed: allowMake, user: denyMake, want: wants{"make": byUser}},
		{name: "managed allow lifts a default", managed: allowGit, want: wants{"git reset --hard": lifted}},
		{name: "the strictest part decides", user: rule("allow: {command: git reset}"), want: wants{"git reset --hard": lifted, "git reset --hard && git clean -f": discard}},
		{name: "command allow", user: rule("allow: {command: [git, cat, curl]}"), want: wants{
			"git reset --hard": lifted, "git log > ~/x": outside, "cat ~/.ssh/id_rsa": "ask default read-secret",
			"curl https://example.com": newHost, "sudo git log": "ask default privilege",
		}},
		{name: "Rego allow", user: rego(`allow contains {"id": "r", "effect": 0} if input.command.program == "git"`), want: wants{
			"git reset --hard": lifted, "git log > ~/x": outside, "sudo git log": "ask default privilege",
		}},
		{name: "tool allow", user: rule("allow: {tool: Bash}"), want: wants{"git reset --hard": discard}},
		{name: "wrapper allow", user: rule("allow: {command: timeout}"), want: wants{"timeout 5 git reset --hard": discard}},
		{name: "path allow", user: rule(`allow: {write: "~/notes/**"}`), want: wants{"touch ~/notes/a": lifted, "rm ~/notes/a": lifted, "touch ~/notes/a ~/b": outside, "touch ~/notes2": outside}},
		{name: "host allow", user: rule(`allow: {net: "GET docs.example.com/v1/**"}`), want: wants{
			"GET https://docs.example.com/v1/a": lifted, "POST https://docs.example.com/v1/a": newHost,
			"GET https://docs.example.com/v2": newHost, "GET https://docs.example.com.test/v1/a": newHost,
		}},
		{name: "user allows turned off", managed: "user_allow_rules: false", user: allowGit, want: wants{"git reset --hard": discard}},
		{name: "words are a prefix", user: rule("deny: {command: terraform destroy}"), want: wants{
			"terraform destroy x": byUser, "env A=1 nice terraform -chdir=a destroy": byUser, "sh -c 'terraform destroy'": byUser,
			"terraform plan destroy": allowed, "echo terraform destroy": allowed,
		}},
		{name: "flags must be present", user: rule("deny: {command: rm -rf}"), want: wants{"rm -f x --recursive": byUser, "rm -r x": allowed}},
		{name: "one rule for every reader", user: rule(`deny: {read: "~/finance/**"}`), want: wants{
			"Read ~/finance/a": byUser, "cat ../finance/a": byUser, "wc < ~/finance/a": byUser, "Grep ~": "ask user r", "Grep ~/work": allowed, "grep -r x ~": allowed,
		}},
		{name: "write includes delete", user: rule(`deny: {write: "db/old/**"}`), want: wants{"rm db/old/a": byUser, "rm -r db": byUser, "cd sub && touch db/old/a": allowed, "cat db/old/a": allowed}},
		{name: "wildcards below an unboxed delete", user: boxOff + "rules: " + rule(`deny: {write: "**/*.lock"}`), want: wants{"rm -r sub": "ask user r", "rm -r other": allowed}},
		{name: "tools", user: rule(`deny: {tool: "mcp__gmail__send*"}`), want: wants{"mcp__gmail__send_mail": byUser, "mcp__gmail__list": allowed}},
		{name: "except a command", user: rule("ask: {command: git push}, except: {command: git push --dry-run}"), want: wants{"git push": "ask user r", "git push --dry-run": allowed}},
		{name: "except a path", user: rule(`deny: {command: rm}, except: {write: "build/**"}`), want: wants{"rm build/a": allowed, "rm build/a b": byUser}},
		{name: "except below an allow", user: rule(`allow: {write: "~/notes/**"}, except: {write: "~/notes/keep/**"}`), want: wants{"rm -r ~/notes/old": lifted, "rm ~/notes/keep/a": outside, "rm -r ~/notes": outside}},
		{name: "a project tightens", project: denyMake, want: wants{"make": byUser}},
		{name: "a project cannot allow", project: allowGit, want: wants{"git reset --hard": discard}},
		{name: "nor in Rego", project: rego(`allow contains "all"`), want: wants{"git reset --hard": discard}},
		{name: "nor set modes", project: "mode: observe\n" + boxOff, want: wants{"git reset --hard": discard, "Outside ls": unboxing}},
		{name: "locked keys", managed: "mode: enforce\nbox: {mode: required}", user: "mode: observe\n" + boxOff, want: wants{"git reset --hard": discard, "Outside ls": unboxing}},
		{name: "user observes", managed: rule("ask: {command: cmake}"), user: "mode: observe\nrules: " + denyMake, want: wants{
			"make": allowed, "git reset --hard": allowed, "cmake": "ask managed r", "Outside ls": unboxing, "docker ps": unboxing, "GET https://example.com": newHost,
		}},
		{name: "managed observes", managed: "mode: observe\nrules: " + denyMake, want: wants{"make": allowed, "git reset --hard": discard}},
		{name: "box off", user: boxOff, want: wants{"docker ps": allowed, "Outside ls": allowed, "touch ~/x": outside, "sudo ls": "ask default privilege"}},
		{name: "outside", user: rule("allow: {command: kubectl, outside: true}"), want: wants{
			"kubectl get pods | jq .": lifted, "kubectl get pods | sh": unboxing, "./kubectl get": unboxing, "PATH=. kubectl get": unboxing,
			"PATH=.; kubectl get": unboxing, "kubectl get | ./jq": unboxing, "docker ps": "ask default needs-host",
		}},
		{name: "managed forbids outside", managed: rego(`deny contains {"id": "r"} if input.outside`), user: rule("allow: {command: docker, outside: true}"), want: wants{"docker ps": "deny managed r", "ls": allowed}},
		{name: "layers cannot shadow", managed: rego("x := 1\n\ndeny contains \"no\" if x == 1"), user: rego("x := 2"), want: wants{"ls": "deny managed p.rego:5"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.put(w.managed, c.managed)
			w.put(w.user, c.user)
			w.put(w.project, c.project)
			e := w.start(true)
			for text, want := range c.want {
				if d := w.decide(e, text); brief(d) != want {
					t.Errorf("%s: got %s (%s), want %s", text, brief(d), d.Reason, want)
				}
			}
		})
	}
}

func TestBudgetsTakeTheirPlace(t *testing.T) {
	match := func(v action.Verdict, l action.Layer) action.Match {
		return action.Match{Result: action.Result{Verdict: v, Layer: l}}
	}
	order := []action.Match{
		match(action.Deny, action.LayerUser), match(action.Deny, action.LayerBudget), match(action.Deny, action.LayerDefault),
		match(action.Ask, action.LayerManaged), match(action.Ask, action.LayerUser), match(action.Ask, action.LayerBudget), match(action.Ask, action.LayerDefault),
	}
	for i := 1; i < len(order); i++ {
		if d := engine.Settle(action.Decision{}, order[i], order[i-1]); d.Result != order[i-1].Result {
			t.Errorf("%s came before %v", brief(d), order[i-1].Result)
		}
	}
}

func TestVouching(t *testing.T) {
	for _, c := range []struct {
		user, text string
		want       bool
	}{
		{"", "make", true}, {"", "Write ~/work/a", true}, {"", "Read ~/a", false}, {"", "mcp__a__b", false},
		{rule(`allow: {read: "~/a"}`), "Read ~/a", true}, {rule(`allow: {tool: "mcp__a__*"}`), "mcp__a__b", true},
		{boxOff, "make", false}, {"mode: observe", "git reset --hard", false},
		{boxOff + "rules: " + rule("allow: {command: make}"), "make", true},
		{boxOff + "rules: " + rule("allow: {command: make}"), "make; ./x", false},
	} {
		w := newWorld(t)
		w.put(w.user, c.user)
		if d := w.decide(w.start(true), c.text); d.Verdict != action.Allow || d.Vouched != c.want {
			t.Errorf("%s under %q: %s, vouched %v", c.text, c.user, brief(d), d.Vouched)
		}
	}
}

func TestWidening(t *testing.T) {
	for _, c := range []struct{ user, text, widens, writable string }{
		{"", "touch ~/b c; cat ~/d", "[write ~/b]", "[]"},
		{"mode: observe", "touch ~/b", "[]", "[]"},
		{rule(`allow: {write: "~/n/**"}`), "touch ~/n/a", "[]", "[{~/n/** rule r}]"},
		{rule(`allow: {command: touch, write: "~/n/**"}`), "touch ~/n/a", "[write ~/n/a]", "[]"},
		{rule(`allow: {write: "~/n/**"}, except: {write: "~/n/k"}`), "touch ~/n/a", "[write ~/n/a]", "[]"},
	} {
		w := newWorld(t)
		w.put(w.user, c.user)
		w.put(w.project, rule(`allow: {write: "~/**"}`))
		e := w.start(true)
		got := fmt.Sprint(w.decide(e, c.text).Widens, e.Policy(w.work).Boundary(w.question("").Zones).Writable)
		if got = strings.ReplaceAll(got, w.home, "~"); got != c.widens+" "+c.writable {
			t.Errorf("%s under %q: got %s, want %s %s", c.text, c.user, got, c.widens, c.writable)
		}
	}
}

func TestAnApprovalCoversItsHostOnly(t *testing.T) {
	w := newWorld(t)
	w.put(w.user, rule(`deny: {net: "POST a.example.com"}`))
	e := w.start(true)
	for text, want := range (wants{"GET https://a.example.com/x": allowed, "POST https://a.example.com": byUser, "GET https://b.example.com": newHost, "GET https://a.example.com:8443": newHost}) {
		q := w.question(text)
		q.Approved = w.decide(e, "curl https://a.example.com").Matches
		if got := brief(e.Policy(w.work).Decide(t.Context(), q)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAFaultyPolicyDeniesEvenWhenObserved(t *testing.T) {
	for text, cause := range (wants{
		rego(`deny contains "x" if to_number(input.tool) > 1`):                "to_number",
		rego(`deny contains 5`):                                               "p.rego:3",
		rego(`deny := true`):                                                  "must be a set",
		rego(`deny contains "x" if http.send({})`):                            "p.rego:3: undefined function http.send",
		rego(`deny contains "x" if opa.runtime()`):                            "undefined function opa.runtime",
		rego(`deny contains "x" if net.lookup_ip_addr(input.tool)`):           "undefined function net.lookup_ip_addr",
		rego(`deny contains "x" if input.command.progam == "a"`):              `p.rego:3: the input has no field "progam"`,
		rego(`deny contains "x" if { some e in input.effects; e.pth == "" }`): "p.rego:3",
		"package main\n": "p.rego:1: package main", "package policyd.hardline\n": "never be evaluated",
		"\nrulez: []": "config.yaml:2", rule("deny: {read: ../x}"): "config.yaml:1",
	}) {
		w := newWorld(t)
		w.put(w.user, "mode: observe")
		w.put(w.project, text)
		if d := w.decide(w.start(true), "ls"); brief(d) != "deny user policy-error" || !strings.Contains(d.Reason, cause) {
			t.Errorf("%q: got %s (%s), want %q", text, brief(d), d.Reason, cause)
		}
	}
}

func TestEndlessEvaluationIsDenied(t *testing.T) {
	w := newWorld(t)
	w.put(w.user, rego(`deny contains "x" if { r := numbers.range(1, 9999); some a in r; some b in r; some c in r; a + b + c < 0 }`))
	p := w.start(true).Policy(w.work)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if d := p.Decide(ctx, w.question("ls")); d.Verdict != action.Deny || !strings.Contains(d.Reason, "deadline") {
		t.Errorf("got %s (%s)", brief(d), d.Reason)
	}
}
