package main

// boxRows has none: their baselines are Linux's.
func (*bench) boxRows(string) []row { return nil }

func serveTimings([]string) bool { return false }
