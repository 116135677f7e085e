// A correct pool of goroutines.
package main

import "sync"

func main() {
	jobs, sums := make(chan int), map[int]int{}
	var lock sync.Mutex
	var group sync.WaitGroup
	for w := 0; w < 4; w++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for n := range jobs {
				block := make([]byte, n*4000)
				lock.Lock()
				sums[n%2] += len(block)
				lock.Unlock()
			}
		}()
	}
	for n := 0; n < 60; n++ {
		jobs <- n
	}
	close(jobs)
	group.Wait()
	if sums[0]+sums[1] != 1770*4000 {
		panic("wrong sum")
	}
}
