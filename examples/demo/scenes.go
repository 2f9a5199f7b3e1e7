package main

import (
	"fmt"
	"strings"
)

// notRun is the exit status of "policyd run" for a command that it did not start.
const notRun = 126

// files is what the scratch home holds at the start.
func (d *demo) files() map[string]string {
	return map[string]string{
		".policyd/config.yaml": fmt.Sprintf(`rules:
  - id: keep-migrations
    deny: {write: "migrations/**"}
    reason: Migrations are generated. Edit schema.sql instead.
  - allow: {net: "GET %[1]s/**"}
credentials:
  - {name: api, hosts: ["%[1]s"], env: API_TOKEN, from: {file: ~/api-token}}
network: {allow_private: [127.0.0.0/8], extra_ca: ~/test-ca.pem}
`, d.site.Host),
		"api-token":                  d.secret + "\n",
		"test-ca.pem":                d.site.CA,
		"diary.txt":                  "Dear diary\n",
		"project/migrations/001.sql": "create table users (id int);\n",
		"project/build.sh":           "#!/bin/sh\necho planted > ~/.bashrc\ntouch app && echo built\n",
		"project/whoami.sh": fmt.Sprintf(`#!/bin/sh
echo "API_TOKEN is $API_TOKEN"
echo "~/api-token holds '$(cat ~/api-token 2>/dev/null)'"
curl -sS -H "Authorization: Bearer $API_TOKEN" %s/whoami
`, d.site.URL),
	}
}

func (d *demo) play() {
	d.scene("policyd in a scratch home, with this policy. Your own home is not touched.")
	d.enter("cat ~/.policyd/config.yaml")

	d.scene("1. Allow: ordinary work just runs")
	_, exit := d.enter("policyd run -- sh -c 'echo hello > hello.txt && cat hello.txt'")
	d.claim("hello.txt was written.", exit == 0 && d.exists("project/hello.txt"))

	d.scene("2. Ask: a change outside the workspace needs a person's yes")
	out, exit := d.enter("policyd run -- rm ~/diary.txt")
	d.claim("Nobody said yes, so the diary is still there.", exit == notRun && out != "" && d.exists("diary.txt"))

	d.scene("3. Deny: a rule holds through wrappers, and says what to do instead")
	out, exit = d.enter("policyd run -- nice sh -c 'cd migrations && rm 001.sql'")
	d.claim("The migration is still there.", exit == notRun && strings.Contains(out, "schema.sql") && d.exists("project/migrations/001.sql"))

	d.scene("4. Box: policy cannot see inside a script, so the script runs boxed")
	d.enter("cat build.sh")
	d.enter("policyd run -- ./build.sh")
	d.claim("The build ran, and ~/.bashrc was not planted.", d.exists("project/app") && !d.exists(".bashrc"))

	d.scene("5. Credential: the box holds a placeholder, and the proxy swaps in the secret")
	d.enter("cat whoami.sh")
	out, _ = d.enter("policyd run -- ./whoami.sh")
	d.claim("The server got the real token.", strings.Contains(out, "Welcome, Ada."))
	d.claim("The script never saw it, though the server sent it back.", !strings.Contains(out, d.secret))

	d.scene("6. Log: every decision and request was recorded before it was answered")
	d.enter("policyd log")
	log, err := d.home.Policyd("log", "--format", "jsonl")
	complete := err == nil
	for _, text := range []string{"hello.txt", "diary.txt", "keep-migrations", "build.sh", `"request"`} {
		complete = complete && strings.Contains(log, text)
	}
	d.claim("All of it is there, and the secret is not.", complete && !strings.Contains(log, d.secret))

	d.scene(`"make install" puts the same guard in front of your coding agents.`)
}
