package main

// Go 1.19 gives up on arguments that outgrow the address space.
func compare(a, b [1 << 46]int) {}
