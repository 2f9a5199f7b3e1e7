package budget

import (
	"fmt"
	"math"
	"strings"
)

// Micros is an amount in millionths of a US dollar.
type Micros int64

// FromUSD rounds to the nearest micro-dollar, but never rounds a cost to nothing.
func FromUSD(usd float64) Micros {
	m := Micros(math.Round(usd * 1e6))
	if m == 0 && usd > 0 {
		return 1
	}
	return m
}

// USD is the amount in dollars, for display and export only.
func (m Micros) USD() float64 { return float64(m) / 1e6 }

// String gives cents, and smaller digits where there are any: "$5.00", "$0.13455".
func (m Micros) String() string {
	return fmt.Sprintf("$%d.%02d%s", m/1e6, m%1e6/1e4, strings.TrimRight(fmt.Sprintf("%04d", m%1e4), "0"))
}
