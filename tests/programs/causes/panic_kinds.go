// Panics in one function, in the way that its argument names.
package main

import (
	"os"
	"sync"
)

var (
	table    map[int]int
	empty    []int
	anything interface{} = "text"
	lock     sync.Mutex
)

func main() {
	zero := len(os.Args) - 2
	switch os.Args[1] {
	case "nil-map":
		table[1] = 1
	case "index":
		println(empty[zero])
	case "assertion":
		println(anything.(int))
	case "divide":
		println(10 / zero)
	case "unlock":
		lock.Unlock()
	default:
		panic("no such way")
	}
}
