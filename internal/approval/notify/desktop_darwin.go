package notify

// The texts are arguments of the script, so nothing in them is read as AppleScript.
func desktopCommand(title, body string) []string {
	return []string{
		"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
		title, body,
	}
}
