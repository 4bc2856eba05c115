# Every target installs what it lacks first. Builds run as you; sudo is used only to install
# system packages and to run labs.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build lab-up lab-down test lint

TOPOLOGY ?= world
EDGELAB := target/release/edgelab
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

build: ## Build, so that target/release/edgelab runs
	@scripts/build

lab-up: build ## Start a lab: `world`, or TOPOLOGY=FILE
	@scripts/lab-up "$(TOPOLOGY)"

lab-down: ## Remove the lab: the only one, or LAB=NAME
	@[[ -x $(EDGELAB) ]] || scripts/build
	@$(SUDO) $(EDGELAB) down $(LAB)

test: build ## Run every test, real labs included
	@scripts/test

lint: ## Run the formatters' checks and the linters
	@scripts/lint
