//go:build linux && cgo

// With a C compiler at hand, a plain go install would link package net against
// the builder's libc, which an old node lacks. This links it in, and resolves
// names in Go, because a static libc cannot.
//
//go:debug netdns=go

package main

/*
#cgo LDFLAGS: -static
#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>

// These keep out libc's resolver, of which the linker would warn.
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints, struct addrinfo **found) { return EAI_FAIL; }
void freeaddrinfo(struct addrinfo *found) {}

// Likewise its accounts, which archive/tar links in and the agent never asks for.
int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **found) { return ENOSYS; }
int getpwuid_r(uid_t id, struct passwd *entry, char *buffer, size_t size, struct passwd **found) { return ENOSYS; }
int getgrnam_r(const char *name, struct group *entry, char *buffer, size_t size, struct group **found) { return ENOSYS; }
int getgrgid_r(gid_t id, struct group *entry, char *buffer, size_t size, struct group **found) { return ENOSYS; }
int getgrouplist(const char *user, gid_t group, gid_t *groups, int *count) { return -1; }
*/
import "C"
