# Building, installing and packaging. docs/install.md describes the targets.
PREFIX ?= /usr/local
DIST ?= $(CURDIR)/dist
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
HOST = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)

.PHONY: build install uninstall dist

# Drives are for linux/amd64 unless told otherwise, so other hosts build agents to go on them.
build:
	@set -e; if [ $(HOST) = linux/amd64 ]; then \
		scripts/compile linux/amd64 "$(BIN)/" ./cmd/...; \
	else \
		scripts/compile $(HOST) "$(BIN)/" ./cmd/cfgdrive; \
		for arch in amd64 arm64; do \
			scripts/compile linux/$$arch "$(BIN)/cfgdrive-agent-linux-$$arch" ./cmd/cfgdrive-agent; \
		done; \
	fi

# A shell leaves the ~ of PREFIX=~/.local alone unless it is bash.
INSTALLED = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(PREFIX:~%=%),$(PREFIX))

install:
	scripts/install "$(INSTALLED)"

uninstall:
	cd "$(INSTALLED)" && rm -rf bin/cfgdrive lib/cfgdrive share/doc/cfgdrive share/man/man1/cfgdrive.1 \
		share/bash-completion/completions/cfgdrive share/zsh/site-functions/_cfgdrive \
		share/fish/vendor_completions.d/cfgdrive.fish

dist:
	scripts/dist "$(DIST)" $(TARGETS)
