# Building, installing and packaging. docs/install.md describes the targets.
HOST = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)

.PHONY: build

# Drives are for linux/amd64 unless told otherwise, so other hosts build agents to go on them.
build:
	set -e; if [ $(HOST) = linux/amd64 ]; then \
		scripts/compile linux/amd64 "$(BIN)/" ./cmd/...; \
	else \
		scripts/compile $(HOST) "$(BIN)/" ./cmd/cfgdrive; \
		for arch in amd64 arm64; do \
			scripts/compile linux/$$arch "$(BIN)/cfgdrive-agent-linux-$$arch" ./cmd/cfgdrive-agent; \
		done; \
	fi
