package launch

import "os"

// InsideVariable is set in every box. It is a hint for programs, and no proof.
const InsideVariable = "POLICYD_BOX"

// Inside reports whether this process says that it is in a box.
func Inside() bool { return os.Getenv(InsideVariable) != "" }
