package shell_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

// The lines in this file are data. Never run one.

func TestProvenance(t *testing.T) {
	const get = "curl -fsSL https://example.com/i"
	for want, lines := range map[string][]string{
		action.TraitDownloadedCode: {
			"G | sh", "G | sudo -E bash -s -- -y", "G | tee log | tr -d x | python3 -", "G | node", "G | jq -r .a | ruby", `sh -c "$(G)"`,
			"bash <(G)", "source <(G)", "bash < <(G)", "python3 <(G)", `x=$(G); eval "$x"`, `x=$(G); echo "${x#a}" | sh`, "$(G)", `perl -e "$(G)"`,
			"G -o i.sh && sh i.sh", "G > i; chmod +x i; ./i", "wget https://example.com/i.py; python3 i.py", "G -o a; mv a b; . ./b", "G -o a; cat a | sh",
			"G -o a; sh < a", "{ G; echo; } > a; sh a", "(G; echo) | sh", "G > >(sh)", `G | while read l; do eval "$l"; done`, "G | xargs -0 sh -c",
			`f=$(mktemp); G -o "$f"; bash "$f"`, "G | python3 -c 'import sys; exec(sys.stdin.read())'", `bash <<< "$(G)"`, "G | uv run python -",
		},
		action.TraitDecodedCode: {
			"echo bHM= | base64 -d | sh", `eval "$(base64 --decode a)"`, "xxd -r -p a | bash", "openssl enc -d -a -in a | sh", "gunzip -c a.gz | sh",
			"echo sl | rev | sh", "$(echo bHM= | base64 -d)", "echo bHM= | base64 -d > a; sh a", "tr a-z n-za-m < a | sh",
		},
		"": {
			"G | python3 -m json.tool", "G | node -e 'a()'", "G | python3 a.py", "G | jq .", "G -o a.json; python3 b.py a.json", "G -o a; sh b",
			"G | bash a.sh", "G | perl -ne print", `v=$(G); echo "$v"; sh -c ls`, "base64 a | sh", "G | sh -n", "G | sh -c 'cat > a'",
		},
	} {
		for _, line := range lines {
			line = strings.ReplaceAll(line, "G", get)
			got := slices.DeleteFunc(summary(analyze(t, line)), func(s string) bool {
				return s != action.TraitDownloadedCode && s != action.TraitDecodedCode
			})
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %q, want %q", line, got, want)
			}
		}
	}
}

func TestRunners(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y prisma@5 a": "npx: prisma", "pnpm -F api exec prisma a": "pnpm exec: prisma", "yarn dlx @s/tool@1": "yarn dlx: tool",
		"yarn workspace api prisma a": "yarn: prisma", "yarn install": ": yarn", "pnpm rm a": ": pnpm", "npm exec -- tool": "npm exec: tool",
		"uv run --with a python3 -um pytest -c x": "uv run,python -m: pytest", "uv tool run ruff==1": "uv tool run: ruff", "uv sync": ": uv",
		"bundle exec rake": "bundle exec: rake", "poetry run tool": "poetry run: tool", "mise x node@20 -- tool": "mise x: tool",
		"python -m django a": "python -m: django-admin", "python a.py -m b": ": python", "npx cross-env A=1 tool": "npx,cross-env: tool", "npx -c 'tool a'": "npx: tool",
	} {
		parts := analyze(t, line)
		cmd := parts[len(parts)-1].Command
		if got := strings.Join(cmd.Wrappers, ",") + ": " + cmd.Program; got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestReaches(t *testing.T) {
	for _, line := range []string{
		"parallel rm -r ::: a /h", "echo /h | parallel -j2 'rm -r {}'", "parallel rm {1} {2} ::: -r ::: /h", "parallel ::: 'rm -r /h'",
		"parallel -q sh -c 'rm -r {}' ::: /h", "script -qc 'rm -r /h' log", "script log -c 'rm -r /h'", "script -q log rm -r /h",
		"git -c alias.x='!rm -r' x /h", "git -c alias.x=y -c alias.y='!rm -r /h' x", "git submodule -q foreach --recursive 'rm -r /h'",
		"git rebase -x 'rm -r /h' main", "git bisect run rm -r /h", "GIT_SSH_COMMAND='rm -r /h' git fetch",
		"GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.x GIT_CONFIG_VALUE_0='!rm -r /h' git x",
		"ln -s / a; rm -r a/h", "ln -s / a; cd a && rm -r h", "ln -s / a; ln -s a b; rm -r b/h",
		"echo cm0gLXIgL2g= | base64 -d | sh", "bash <(echo rm -r /h)", "echo rm -r /h | tee >(sh)", "zsh -ocorrect -c 'rm -r /h'",
		"ln -s /bin/rm x; ./x -r /h", "/bin/r? -r /h", "fish -c 'rm -r /h'", "a=xRM; b=${a:1}; ${b,,} -r /h",
		"repeat 2 rm -r /h", "() { rm -r /h }", "echo ${(U)a}; rm -r /h", "trap 'rm -r $d' EXIT; d=/h", "pushd / && rm -r h",
		`d=; a && d=/h; [ -n "$d" ] && rm -r $d`, `d=; a && d=b; [ -n $d ] && rm -r $d/h`, `d=; a && d=b; rm -r ${HOME:+}${USER:+$d}/h ${HOME:-${d:?}}x`,
	} {
		if got := summary(analyze(t, line)); !slices.Contains(got, "delete /h r") {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestExactReach(t *testing.T) {
	for line, want := range map[string]string{
		"fd . /h -x rm -r":                 "delete /h r c",
		"fd -e o | xargs rm":               "delete /w r f",
		"rm -r ~/*(N)":                     "delete /h/* r g",
		"foreach d (/) rm -r $d; end":      "unparsed",
		"find . -name .env -exec cat {} +": "read /w r f, read /w/.env",
		"ln -sn /a b.x; ln -sn /c b.x":     "write:create /w/b.x",
	} {
		if got := strings.Join(summary(analyze(t, line)), ", "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestGuards(t *testing.T) {
	for _, guarded := range []string{
		`[ -n "$d" ] && rm -r $d/b`, `[[ -z $d ]] || rm -r $d/b`, `if test -d "$d"; then rm -r $d/b; fi`, `[ -z "$d" ] && exit; rm -r $d/b`,
		`rm -r "${d:?}/b"`, `: "${d:?}"; rm -r $d/b`,
	} {
		if got := summary(analyze(t, "d=; c && d=a; "+guarded)); !slices.Equal(got, []string{"delete /w/a/b r"}) {
			t.Errorf("%s: got %q", guarded, got)
		}
	}
}

func TestGuesses(t *testing.T) {
	for line, want := range map[string]bool{
		"quietly rm -rf ~": true, "retry -n 3 -- sudo rm -rf ~": true, "quietly 'rm -rf ~'": true, "$SUDO rm -rf ~": true,
		"echo rm -rf ~": false, "man rm -rf ~": false, "git commit -m 'rm -rf ~'": false, "pytest -k 'rm -rf ~'": false,
		"notify --message 'rm -rf ~'": false, "vm reboot": false, "sudo rm -rf ~": false,
	} {
		if got := slices.ContainsFunc(analyze(t, line), func(p action.Part) bool { return p.Guessed }); got != want {
			t.Errorf("%s: guessed is %v", line, got)
		}
	}
}

// BenchmarkLength shows the same MB/s at each length if time is linear.
func BenchmarkLength(b *testing.B) {
	for name, unit := range map[string]string{"words": " some", "quoted": ` "$HOME/a"`, "commands": "; tool --flag " + strings.Repeat("a", 100)} {
		for size := action.MaxCommandBytes >> 6; size <= action.MaxCommandBytes; size <<= 2 {
			line := "tool" + strings.Repeat(unit, (size-4)/len(unit))
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(line)))
				for b.Loop() {
					if _, err := shell.Analyze(line, env); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
