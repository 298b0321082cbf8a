RHAI := native/rhai
RHAI_SOURCES := $(wildcard $(RHAI)/src/*.rs $(RHAI)/*.toml $(RHAI)/*.pyi) $(RHAI)/Cargo.lock
RUST := $(if $(shell command -v cargo),,.tools/.rust)
WITH_RUST := PYO3_PYTHON="$(CURDIR)/$(BIN)/python" $(if $(RUST),PATH="$(CURDIR)/.tools/rust/bin:$$PATH")

.PHONY: rhai lint-rhai

rhai: .venv/.rhai ## Build the Rhai wheel into dist/ and install it in .venv

test: rhai
lint: lint-rhai

# mypy reads the wheel's stub. Clippy shares the wheel's profile, and so its build scripts.
lint-rhai: rhai | $(RUST)
	cd $(RHAI) && $(WITH_RUST) cargo fmt --check
	cd $(RHAI) && $(WITH_RUST) cargo clippy --quiet --release --locked -- --deny warnings

.venv/.rhai: $(RHAI_SOURCES) | .venv/.dev $(RUST)
	rm -f dist/headrace_rhai-*.whl
	$(WITH_RUST) $(BIN)/maturin build --quiet --release --locked --interpreter $(BIN)/python \
		--manifest-path $(RHAI)/Cargo.toml --out dist
	$(INSTALL) --reinstall dist/headrace_rhai-*.whl
	@touch $@
