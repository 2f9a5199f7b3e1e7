package engine_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/policies"
)

// defaultCases lists lines, separated by newlines or " ¦ ", with the default
// that asks about them and whether they would leave the box.
var defaultCases = []struct {
	rule    string
	outside bool
	lines   string
}{
	{"git-discard", false, `git checkout sub/a.lock ¦ git -C sub checkout a.lock ¦ git checkout sub ¦ git checkout '*.go'
		git checkout v1 --pathspec-from-file=list ¦ git checkout --theirs . ¦ git restore -p ¦ git restore gone.txt
		git worktree remove -f ../tmp ¦ git submodule deinit -f lib ¦ git checkout-index -af ¦ git read-tree -u --reset HEAD
		git -c clean.requireForce=false clean -d ¦ git stash clear`},
	{"git-history", false, `git branch -D a ¦ git branch -f --del a ¦ git reflog expire --expire=now --all ¦ git gc --prune=now
		git filter-branch --all ¦ git filter-repo --path a ¦ git update-ref -d refs/heads/a ¦ git prune ¦ git tag -d v2`},
	{"git-force-push", false, `git push -uf o a ¦ git push o :a ¦ git push --force-with-lease o topic`},
	{"git-settings", true, `git config core.hooksPath h ¦ git config set --local CORE.FSMONITOR ./x ¦ git config alias.a '!x'
		git config filter.a.smudge x ¦ git config credential.helper x`},
	{"git-transport", false, `GIT_SSH=./a git pull ¦ git -c core.sshCommand=./a remote update`},
	{"downloaded-code", false, `curl -s localhost:8000/a | sh`},
	{"git-hooks", false, `git config --global user.name a ¦ cp a .git/hooks/pre-push`},
	{"unknown-code", false, `eval "$NEXT" ¦ sh -c "${NEXT}"`},
	{"decoded-code", false, `base64 -d a.txt | sh`},
	{"database-destroy", false, `sqlite3 a.db 'drop table a'`},
	{"database-destroy", true, `psql -c 'drop table a' ¦ redis-cli flushall
		dropdb -h db shop ¦ mysqladmin -u root drop shop ¦ pg_restore -cd shop a.dump`},
	{"database-reset", false, `prisma --schema s migrate reset ¦ prisma db push --accept-data-loss ¦ supabase db reset
		bin/rails db:drop db:create ¦ rake db:schema:load ¦ RAILS_ENV=test DATABASE_URL=x rails db:reset
		python3 -u app/manage.py flush --noinput ¦ ./manage.py migrate shop zero ¦ python -m alembic -c a.ini downgrade base
		knex --env a migrate:rollback --all ¦ sequelize-cli db:drop ¦ typeorm -d a.ts schema:drop ¦ drizzle-kit push --force
		flyway -url=jdbc:h2:a clean ¦ liquibase drop-all ¦ php artisan migrate:fresh --seed ¦ mix ecto.reset
		diesel database reset ¦ cargo sqlx db drop ¦ goose -dir m postgres x reset ¦ migrate -path m -database x down
		dotnet ef database drop -f`},
	{"database-reset", false, `npx prisma@latest migrate reset ¦ pnpm prisma migrate reset ¦ bundle exec rails db:drop
		uv run python manage.py flush`},
	{"database-reset", true, `supabase db reset --linked`},
	{"infrastructure-destroy", true, `terraform -chdir=a destroy -refresh ¦ tofu apply --destroy ¦ terragrunt run-all destroy
		pulumi -C a destroy ¦ cdk --profile a destroy ¦ kubectl -n a delete pvc b ¦ kubectl delete ns a --dry-run=none
		helm --kube-context a uninstall b ¦ aws --region a rds delete-db-instance ¦ aws s3 sync a s3://b --delete
		aws ec2 terminate-instances --dry-run --no-dry-run ¦ gcloud --project a sql instances delete b
		gsutil -m rm -r gs://a ¦ gsutil rsync -rd a gs://b ¦ az group delete -n a`},
	{"delete-volumes", true, `docker -H a volume rm b ¦ docker compose -f a.yml down -v ¦ docker-compose -p a down --volumes
		podman system prune -af --volumes`},
	{"needs-host", true, `docker compose -f a.yml down ¦ docker run -v a:/b c ¦ systemctl status a`},
	{"github-delete", true, `gh repo delete a/b --yes ¦ gh release -R a/b delete v1 ¦ gh api -Xdelete repos/a/b`},
	{"publish", true, `npm publish ¦ yarn npm publish ¦ cargo +nightly publish ¦ gem yank a --version 1 ¦ twine upload dist/a
		python -m twine upload dist/a ¦ uv publish ¦ poetry publish ¦ ./mvnw -pl a clean deploy ¦ ./gradlew :a:publish
		npm --registry a publish ¦ pnpm -r --filter a publish ¦ dotnet nuget push a ¦ docker push a`},
	{"persistence", true, `crontab jobs ¦ crontab -r ¦ echo a | crontab - ¦ at now ¦ systemctl --user enable --now a
		launchctl load a.plist`},
	{"read-secret", false, `find . -name .env | xargs cat ¦ git diff --no-index a .env ¦ gh auth token ¦ kubectl config view --raw`},
	{"git-remote", true, `git remote add a https://example.com/a ¦ git remote set-url origin git@example.com:a`},
	{"", false, `git remote add a ../a ¦ git remote remove a`},
	{"delete-temp", false, `rm -r "$TMPDIR"`},
	{"delete-repository", false, `rm -r .git/refs`},
	{"unknown-code", false, `eval "$(tool | head)" ¦ awk '{ system($1) }' a`},
	{"database-reset", false, `gradle :db:flywayClean`},
	{"", false, `rm -r out-$$ "log-$(date +%F)" ¦ php artisan help db:wipe ¦ source <(tool completion bash)`},
	{"", false, `git checkout main ¦ git checkout "$BRANCH" ¦ git checkout -b sub ¦ git checkout -b a origin/sub
		git checkout --theirs sub/a.lock ¦ git branch -d a ¦ git gc ¦ git reflog ¦ git reflog expire -n --all ¦ git rebase --abort
		git config user.name a ¦ git config core.hooksPath ¦ git config alias.s status
		GIT_SSH_COMMAND='ssh -v' git pull ¦ GIT_SSH=./a git remote -v ¦ pnpm run publish
		git config core.fsmonitor false ¦ git submodule update --init ¦ eval "$(pyenv init -)" ¦ "$CC" a.c
		prisma migrate dev ¦ prisma migrate reset --help ¦ rails db:migrate db:rollback ¦ RAILS_ENV=test rails db:reset
		python manage.py migrate ¦ python manage.py test flush ¦ python manage.py flush --help ¦ alembic downgrade -1
		php artisan migrate:reset --pretend ¦ migrate -path m down 1 ¦ dropdb --help ¦ cargo test publish ¦ cargo ¦ mix
		terraform plan -destroy ¦ terraform destroy -help ¦ pulumi destroy --preview-only ¦ kubectl -n delete get pods
		kubectl delete ns a --dry-run=client ¦ kubectl auth can-i delete pods ¦ helm uninstall a --dry-run
		aws s3 rm s3://a --dryrun ¦ aws ec2 terminate-instances help ¦ gcloud help projects delete ¦ gh pr list
		gh issue create -t delete ¦ npm publish --dry-run ¦ npm view publish ¦ ./gradlew publishToMavenLocal
		crontab -l ¦ at -l ¦ docker --version ¦ rm -rf sub`},
}

func TestDefaults(t *testing.T) {
	w := newWorld(t)
	e := w.start(true)
	for _, c := range defaultCases {
		for line := range strings.Lines(strings.ReplaceAll(c.lines, " ¦ ", "\n")) {
			line = strings.TrimSpace(line)
			d := w.decide(e, line)
			if c.rule == "" {
				if brief(d) != allowed {
					t.Errorf("%s: got %s, want it allowed", line, brief(d))
				}
				continue
			}
			if brief(d) != "ask default "+c.rule || d.Boxed == c.outside || d.Reason == "" || d.Instead == "" {
				t.Errorf("%s: got %+v (boxed %v), want %s (boxed %v)", line, d.Result, d.Boxed, c.rule, !c.outside)
			}
			if d := w.decide(e, "true && nice sh -c "+singleQuoted(line)); d.Verdict == action.Allow {
				t.Errorf("%s is allowed when wrapped", line)
			}
			if d := w.decide(e, "git commit -m "+singleQuoted(line)); d.Verdict != action.Allow {
				t.Errorf("%s gets %s as a commit message", line, brief(d))
			}
		}
	}
}

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func TestEveryDefaultIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/defaults.md")
	must(t, err)
	names, err := fs.Glob(policies.FS, "defaults/*.rego")
	must(t, err)
	var ids []string
	for _, name := range names {
		text, err := policies.FS.ReadFile(name)
		must(t, err)
		for _, match := range regexp.MustCompile(`"id": "(.+?)"`).FindAllSubmatch(text, -1) {
			ids = append(ids, string(match[1]))
		}
	}
	if !slices.Contains(ids, "git-discard") {
		t.Fatalf("found only %v", ids)
	}
	for _, id := range ids {
		if !strings.Contains(string(doc), "| `"+id+"` ") {
			t.Errorf("docs/defaults.md has no row for %s", id)
		}
	}
}
