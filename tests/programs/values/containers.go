// One of each of Go's own types, in a struct that the crashing function is given.
package main

import (
	"errors"
	"runtime/debug"
)

type Point struct{ X, Y int }
type Shape interface{ Area() int }
type Names []string

func (p Point) Area() int { return p.X * p.Y }

type All struct {
	text                        string
	slice, emptySlice           []int
	names                       Names
	array                       [2]uint8
	small                       map[string]int
	large, grown                map[int]int
	nilMap                      map[int]int
	number, word, pointer, none interface{}
	shape                       Shape
	err                         error
}

var crashes = 3
var kept *All

//go:noinline
func crash(all *All, nowhere *int) int {
	crashes++
	return *nowhere + len(all.text) + all.shape.Area()
}

func main() {
	debug.SetTraceback("crash")
	all := &All{text: "alice ", slice: []int{10, 20, 30}[1:], names: Names{"a", "b"}, array: [2]uint8{1, 2},
		small: map[string]int{"x": 1}, large: map[int]int{}, grown: map[int]int{}, number: 7, word: "seven",
		pointer: &Point{1, 2}, shape: Point{3, 4}, err: errors.New("declined")}
	for i := 0; i < 3000; i++ {
		all.large[i] = i * i
	}
	for i := 0; i < 55; i++ { // it has just begun to move to more buckets
		all.grown[i] = i
	}
	kept = all
	crash(all, nil)
	println(all.text)
}
