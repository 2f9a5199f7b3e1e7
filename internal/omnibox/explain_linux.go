package omnibox

// explained lists the mounts as bwrap would make them.
func (s *spec) explained() (mounts []Mount) {
	for _, m := range s.mounts() {
		e := Mount{Path: m.Path, Access: accessNames[m.Access], Link: m.Link, Why: s.at(m.Path).Why}
		if m.Link != "" {
			e.Access, e.Why = "link", "a symlink that the host has"
		} else if m.Path == s.home && m.Access == hidden {
			e.Why = "home holds only the entries listed"
		}
		mounts = append(mounts, e)
	}
	return mounts
}
