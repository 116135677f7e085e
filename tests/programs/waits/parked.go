// Two goroutines deadlock, beside one that sleeps and some that wait for work.
package main

import (
	"sync"
	"time"
)

var bothHoldOne sync.WaitGroup

//go:noinline
func transfer(from, to *sync.Mutex) {
	from.Lock()
	bothHoldOne.Done()
	bothHoldOne.Wait()
	to.Lock()
}

func work(jobs chan int) {
	<-jobs
}

func tick() {
	for {
		time.Sleep(time.Hour)
	}
}

func main() {
	var a, b sync.Mutex
	jobs := make(chan int)
	bothHoldOne.Add(2)
	go tick()
	for i := 0; i < 3; i++ {
		go work(jobs)
	}
	go transfer(&a, &b)
	transfer(&b, &a)
}
