// Collects garbage while a goroutine is in a loop without calls, which only a signal can preempt. Then it runs a program.
package main

// static void nothing(void) {}
import "C"
import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

func main() {
	C.nothing()
	runtime.GOMAXPROCS(2)
	go func() {
		for {
		}
	}()
	for round := 0; round < 100; round++ {
		runtime.GC()
	}
	fmt.Println("collected; child:", exec.Command(os.Args[1], "1").Run())
}
