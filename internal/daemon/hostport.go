package daemon

// opensHostPort reports whether a rule of a session's policy names a port of the host's loopback.
func (d *daemon) opensHostPort(session string, port int) bool {
	workspace, err := d.workspace(session, "/")
	return err == nil && d.engine.Policy(workspace.Root).NamesHostPort(port)
}
