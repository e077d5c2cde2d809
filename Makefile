# make | install | uninstall | dist | demo | test | test-all | lint | bench. Each installs missing packages.
#
# PREFIX and DESTDIR say where to install. MPICC chooses an MPI, and MPI=no builds without any. See docs/install.md.

PREFIX ?= /usr/local
export PREFIX DESTDIR
export PATH := $(PATH):$(HOME)/.cargo/bin
TARGET := $(or $(CARGO_TARGET_DIR),target)
comma := ,

# Cargo does not detect a change of MPI, so each MPI except the system default has its own target directory.
COMPILER := $(shell command -v $(or $(MPICC),mpicc))
ifeq ($(MPI),no)
VARIANT := /no-mpi
FEATURES := --no-default-features
else ifneq ($(filter-out /usr/bin/mpicc /bin/mpicc,$(COMPILER)),)
VARIANT := /mpi$(subst /,-,$(COMPILER))
# As with a program that this compiler links, the commands must find its library and not the system's.
LIBRARY_FLAGS := $(filter -L%,$(shell $(COMPILER) -show))
MPI_ENVIRONMENT := MPICC=$(COMPILER) RUSTFLAGS="$$RUSTFLAGS $(LIBRARY_FLAGS:-L%=-Clink-arg=-Wl$(comma)-rpath$(comma)%)"
else ifneq ($(MPICC),)
$(if $(COMPILER),,$(error MPICC is $(MPICC), which is not a command; expected the path or name of an MPI C compiler))
endif

BUILD_DIRECTORY := $(TARGET)$(VARIANT)/release
SOURCES := Cargo.lock $(shell find . -name target -prune -o -regex '.*\.\(rs\|toml\|css\|js\)' -print)
CONDA_DIRECTORY := $(abspath $(TARGET))/conda
GAMAP_OMPI5 ?= $(CONDA_DIRECTORY)/openmpi
GAMAP_MPICH5 ?= $(CONDA_DIRECTORY)/mpich
GAMAP_INTEL_MPI ?= $(abspath $(TARGET))/intel-mpi
VENV := $(TARGET)/venv

.PHONY: all install uninstall dist demo test test-all lint bench

all: $(BUILD_DIRECTORY)/.built

# The stamp file lets `sudo make install` follow `make` without a Rust toolchain for root.
$(BUILD_DIRECTORY)/.built: $(SOURCES)
	scripts/require build $(if $(FEATURES),,mpi)
	$(MPI_ENVIRONMENT) cargo build --release --locked --target-dir $(TARGET)$(VARIANT) $(FEATURES)
	touch $@

install: all
	packaging/install $(BUILD_DIRECTORY)

uninstall:
	packaging/install --remove

dist: all
	packaging/dist $(BUILD_DIRECTORY) $(or $(DIST),dist)

demo: all
	scripts/require build mpi
	GAMAP_BIN=$(BUILD_DIRECTORY) examples/demo

test:
	scripts/require build mpi test
	cargo test --workspace --locked --no-fail-fast

test-all:
	scripts/require build mpi test test-all
	test -d $(GAMAP_OMPI5) || micromamba create -y -p $(GAMAP_OMPI5) -c conda-forge 'openmpi=5'
	test -d $(GAMAP_MPICH5) || micromamba create -y -p $(GAMAP_MPICH5) -c conda-forge 'mpich=5'
	test -x $(GAMAP_INTEL_MPI)/bin/mpigcc || { python3 -m venv $(GAMAP_INTEL_MPI) && \
		$(GAMAP_INTEL_MPI)/bin/pip install --quiet impi-rt impi-devel; }
	GAMAP_OMPI5=$(GAMAP_OMPI5) GAMAP_MPICH5=$(GAMAP_MPICH5) GAMAP_INTEL_MPI=$(GAMAP_INTEL_MPI) \
		cargo test --workspace --locked --no-fail-fast -- --include-ignored

lint:
	scripts/require build mpi lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --no-default-features --locked -- -D warnings
	test -x $(VENV)/bin/mypy || { python3 -m venv $(VENV) && $(VENV)/bin/pip install --quiet ruff mypy; }
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy benches scripts
	scripts/check_structure.py

# BENCH names a directory of benchmark inputs, for the comparisons with other tools.
bench: all
	scripts/require build mpi bench $(if $(BENCH),test peers)
	$(MPI_ENVIRONMENT) cargo build --release --locked --target-dir $(TARGET)$(VARIANT) --workspace --examples
	GAMAP_BIN=$(abspath $(BUILD_DIRECTORY)) python3 benches/commands.py
	$(if $(BENCH),GAMAP_BIN=$(abspath $(BUILD_DIRECTORY)) benches/peers '$(BENCH)')
