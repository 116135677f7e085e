package main

/*
__attribute__((noipa)) static int first_letter(const char *name) { return name[0] + 1; }
*/
import "C"

func main() { println(C.first_letter(nil)) }
