# Every target installs what it lacks first. Builds run as you; sudo is used only to install
# system packages and to run labs.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build lab-up lab-down check test test-on test-arm bench results lint image dist deb install

TOPOLOGY ?= world
export DISTRO ?= trixie
export PREFIX ?= /usr/local
EDGELAB := target/release/edgelab
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

build: ## Build, so that target/release/edgelab runs
	@scripts/build

lab-up: build ## Start a lab: `world`, or TOPOLOGY=FILE
	@scripts/lab-up "$(TOPOLOGY)"

lab-down: ## Remove the lab: the only one, or LAB=NAME
	@[[ -x $(EDGELAB) ]] || scripts/build
	@$(SUDO) $(EDGELAB) down $(LAB)

check: lint ## Lint, and run every test that needs no lab and no root
	@scripts/cargo-test --workspace --no-fail-fast

test: dist deb ## Run every test, real labs included
	@status=0; \
	scripts/cargo-test --workspace --no-fail-fast || status=1; \
	scripts/cargo-as-root test --workspace --tests --no-fail-fast || status=1; \
	scripts/test-old-kernel || status=1; \
	scripts/test-on trixie || status=1; \
	exit $$status

test-on: deb ## Test the package in a root file system of DISTRO; CLONE=yes also tests `make install` from a clone
	@scripts/test-on "$$DISTRO" $(if $(filter yes,$(CLONE)),--clone)

test-arm: ## Cross-compile for Arm: lint all, and run the tests without V8 under QEMU
	@scripts/test-arm

bench: build ## Measure speed and memory. Keep the machine idle
	@. scripts/env.sh && . scripts/packages.sh && need_programs nft:nftables
	@scripts/cargo-as-root bench --workspace --bench '*'

results: build ## Run the shipped experiments, or ONLY=NAME, into results/. Keep the machine idle
	@scripts/results $(ONLY)

image: build ## Build the image of `world` or TOPOLOGY, and what `containerlab deploy -t containerlab/NAME.clab.yml` needs
	@. scripts/env.sh && . scripts/packages.sh && need_packages_of "$(TOPOLOGY)"
	@$(SUDO) env DOCKER_HOST="$${DOCKER_HOST:-}" $(EDGELAB) image -- "$(TOPOLOGY)"
	@for example in $$(grep -L '^internet:' topology/examples/*.yaml); do $(EDGELAB) render "$$example" --out containerlab --force >/dev/null; done

dist: build ## Pack a tarball that runs from anywhere, in dist/
	@scripts/dist

deb: build ## Pack a Debian package, in dist/
	@scripts/dist deb

install: build ## Install into PREFIX, under DESTDIR if that is set
	@scripts/dist install "$$PREFIX"

lint: ## Run the formatters' checks and the linters
	@scripts/lint
