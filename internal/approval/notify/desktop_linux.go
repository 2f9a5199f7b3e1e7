package notify

import "strings"

// notify-send expands backslash escapes in a body, which servers then read as markup.
var asText = strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;")

func desktopCommand(title, body string) []string {
	return []string{"notify-send", "--app-name=policyd", "--", title, asText.Replace(body)}
}
