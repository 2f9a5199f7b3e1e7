// Empty does nothing. Starting it is the least that any Go program can cost.
package main

func main() {}
