# policyd's rules and settings. A saved change applies within a second.
#
#   policyd policy lint     finds mistakes, and rules that can never fire
#   policyd policy test     runs the cases in policy_test.yaml
#   policyd policy list     shows what is in force
#   policyd check 'make'    explains one verdict
version: 1

rules:
  # No such program exists, so this rule changes nothing. Replace it with your own.
  - id: starter-example
    ask: {command: example-deploy production}
    except: {command: example-deploy production --dry-run}
    reason: A person approves each production deploy.
    instead: Deploy to staging, or add --dry-run.

  # A command rule holds under any wrapper and in any order of flags.
  # - deny: {command: terraform apply}

  # A path rule holds for file tools, commands and redirects alike.
  # - deny: {read: "~/finance/**"}

  # An allow lifts a built-in default, never another rule. In a project it
  # counts only after `policyd policy trust`.
  # - allow: {net: "GET docs.example.com/**"}

# For what patterns cannot say, put a .rego file with `package policyd` beside this one.
