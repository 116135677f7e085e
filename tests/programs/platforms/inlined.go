package main

type node struct{ value int }

//go:noinline
func store(n *node) { n.value = 1 }

func inner(n *node)  { store(n) }
func middle(n *node) { inner(n) }

//go:noinline
func outer(n *node) { middle(n); println("after") }

func main() { outer(nil) }
