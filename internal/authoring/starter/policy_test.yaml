# Cases for `policyd policy test`. They are judged, never run.
# Each has a command, or a tool and a path; a verdict; and optionally the rule that gives it.
- command: example-deploy production
  verdict: ask
  rule: starter-example
- command: timeout 60 sh -c 'example-deploy production'
  verdict: ask
  rule: starter-example
- command: example-deploy production --dry-run
  verdict: allow
- tool: Read
  path: README.md
  verdict: allow
