package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"sync"
	"time"
)

type connection struct{ sent int }

type client struct {
	lock sync.Mutex
	link *connection
}

//go:noinline
func (c *client) isOpen() bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.link != nil
}

//go:noinline
func (c *client) send(text []byte) {
	if c.isOpen() {
		c.lock.Lock()
		c.link.sent += len(text)
		c.lock.Unlock()
	}
}

//go:noinline
func (c *client) hangUp() {
	c.lock.Lock()
	c.link = nil
	c.lock.Unlock()
}

func main() {
	c := &client{link: &connection{}}
	var group sync.WaitGroup
	group.Add(1)
	go func() {
		defer group.Done()
		time.Sleep(12 * time.Millisecond)
		c.hangUp()
	}()
	for i := 0; i < 3; i++ {
		text, _ := json.Marshal(map[string]int{"turn": i})
		c.send(regexp.MustCompile(`[0-9]+`).ReplaceAll(text, []byte("n")))
		time.Sleep(time.Millisecond)
	}
	group.Wait()
	fmt.Println("done")
}
