package doctor

import (
	"io/fs"
	"regexp"
	"strings"
)

// namespaceRefused matches what bwrap and nsenter say when they may not make or use a namespace.
const namespaceRefused = `No permissions to|new namespace|uid map|RTM_NEWADDR|make / slave|pivot_root|mount proc|reassociate|setns`

// causes are tried in order. One symptom can have several, which a fact about the system tells apart.
var causes = []struct {
	symptom string
	holds   func(fs.FS) bool
	fix     string
}{
	{`needs bwrap`, nil, "Install bubblewrap: `sudo apt install bubblewrap`, or the same with dnf or pacman."},
	{`needs nsenter`, nil, "Install util-linux: `sudo apt install util-linux`, or the same with dnf or pacman."},
	{`Unknown option`, nil, "This bubblewrap is too old. Install 0.8 or later as /usr/bin/bwrap; `bwrap --version` shows which you have."},
	// A container shows its host's sysctls, and cannot change them.
	{namespaceRefused, inContainer, "This container refuses user namespaces. With Docker, start it with:\n" +
		"  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n" +
		"If the container is confinement enough, set `box: {mode: \"off\"}` in config.yaml."},
	{namespaceRefused, sysctl("kernel/apparmor_restrict_unprivileged_userns", "1"), "AppArmor restricts user namespaces, as on Ubuntu 24.04. Let bubblewrap use them:\n" +
		"  sudo apt install apparmor-profiles\n" +
		"  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n" +
		"  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"},
	{namespaceRefused, sysctl("kernel/unprivileged_userns_clone", "0"), "Allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`."},
	{namespaceRefused, sysctl("user/max_user_namespaces", "0"), "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`."},
	{`command not found`, nil, "The box hides the directory that holds policyd. Install it in ~/.local/bin, as `make install` does."},
}

// remedy names the fix for a box that did not start, if there is more to say than the complaint does.
func remedy(system fs.FS, complaint string) string {
	for _, c := range causes {
		if regexp.MustCompile(c.symptom).MatchString(complaint) && (c.holds == nil || c.holds(system)) {
			return c.fix
		}
	}
	return ""
}

func sysctl(name, value string) func(fs.FS) bool {
	return func(system fs.FS) bool {
		text, _ := fs.ReadFile(system, "proc/sys/"+name)
		return strings.TrimSpace(string(text)) == value
	}
}

func inContainer(system fs.FS) bool {
	for _, mark := range []string{".dockerenv", "run/.containerenv", "run/systemd/container", "run/secrets/kubernetes.io"} {
		if _, err := fs.Stat(system, mark); err == nil {
			return true
		}
	}
	return false
}
