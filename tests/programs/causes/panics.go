package main

import (
	"errors"
	"os"
	"sync"
)

func main() {
	switch os.Args[1] {
	case "text":
		panic("no such " + os.Args[1])
	case "error":
		panic(errors.New("disk on fire"))
	case "index":
		println(os.Args[len(os.Args)+3])
	case "number":
		panic(-len(os.Args))
	case "record":
		panic(struct{ a, b int }{1, 2})
	case "fatal":
		new(sync.Mutex).Unlock()
	}
}
