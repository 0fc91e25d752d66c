//go:build linux && cgo

// With a C compiler at hand, a plain go install would link package net against
// the builder's libc, which an old node lacks. This links it in, and resolves
// names in Go, because a static libc cannot.
//
//go:debug netdns=go

package main

/*
#cgo LDFLAGS: -static
#include <netdb.h>

// These keep out libc's resolver, of which the linker would warn.
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints, struct addrinfo **found) { return EAI_FAIL; }
void freeaddrinfo(struct addrinfo *found) {}
*/
import "C"
