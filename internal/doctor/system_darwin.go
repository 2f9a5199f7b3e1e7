package doctor

// systemChecks are about Linux's namespaces and system calls, which macOS lacks.
var systemChecks []check
