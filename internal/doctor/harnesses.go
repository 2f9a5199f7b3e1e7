package doctor

import "github.com/policyd/policyd/internal/harness"

// Harness is the part of a harness.Installer that the doctor needs.
type Harness interface {
	Name() string
	Check() []harness.Problem
}

// harnessFindings has a row for each problem, or one for a harness that has none.
func harnessFindings(harnesses []Harness) (findings []Finding) {
	for _, h := range harnesses {
		problems := h.Check()
		if len(problems) == 0 {
			findings = append(findings, Finding{Check: h.Name(), Outcome: Passed, Detail: "the hook is in force, in a supported version"})
		}
		for _, p := range problems {
			f := Finding{Check: h.Name(), Outcome: Failed, Detail: p.What, Fix: p.Fix}
			if p.Warning {
				f.Outcome = Warning
			}
			findings = append(findings, f)
		}
	}
	return findings
}
