# Needs only Python. Everything else goes into .venv.
# numba has no wheels for Intel Macs after Python 3.13.
INTEL_MAC := $(filter Darwin-x86_64,$(shell uname -s)-$(shell uname -m))
SUPPORTED := (3, 11) <= sys.version_info < (3, $(if $(INTEL_MAC),14,16))
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python3.14 python3.15,\
	$(shell $(name) -c 'import sys; $(SUPPORTED) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
# iCloud marks files in .venv as hidden, and Python then skips the editable install's .pth file.
export PYTHONPATH := $(CURDIR)/src

.PHONY: demo run test test-slow test-system lint lint-page bench picture man clean

demo: .venv/has-isotop
	$(BIN)/isotop --demo --time 12 --output canyon.png $(ARGS)
	@echo "Wrote canyon.png"

run: .venv/has-isotop
	$(BIN)/isotop $(ARGS)

# Many tests wait on real windows and processes, so four workers pay even on two cores.
test: .venv/has-test
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/has-test
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m slow $(ARGS)

# In a Debian guest under QEMU, which the first run builds.
test-system: .venv/has-test
	$(BIN)/pytest tests/system $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# It needs Node, which installing isotop does not.
lint-page: node_modules
	node_modules/.bin/eslint --max-warnings 0 src tests
	node_modules/.bin/tsc

bench: .venv/has-test
	$(BIN)/python benchmarks/run.py $(ARGS)

picture: .venv/has-test
	$(BIN)/isotop --demo --time 12 --renderer cpu --vista --no-legend --width 2100 --height 1000 --output docs/vista.jpg
	$(BIN)/isotop --demo --time 12 --renderer cpu --output docs/canyon.png
	$(BIN)/python benchmarks/gallery.py docs/machines.jpg
	$(BIN)/python benchmarks/layer_figures.py docs/layers.png
	$(BIN)/isotop --demo --renderer cpu --timelapse docs/timelapse.webp --width 800 --fps 12 --no-legend
	$(BIN)/isotop --demo --renderer cpu --view river --output docs/river.png
	$(BIN)/isotop --demo --time 12 --renderer cpu --camera 12,26,3.2 --no-legend --output docs/close-up.png
	$(BIN)/python -c 'from PIL import Image; \
		[Image.open(f"docs/{name}.png").save(f"docs/{name}.jpg", quality=88) for name in ("river", "close-up")]'
	rm docs/river.png docs/close-up.png

man: .venv/has-man
	$(BIN)/argparse-manpage --module isotop._commands.arguments --function build_parser \
		--project-name isotop --description "a machine's history as a desert canyon" --output src/isotop.1

clean:
	rm -rf .venv node_modules build dist canyon.png

node_modules: package.json
	npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "isotop needs Python 3.11 to $(if $(INTEL_MAC),3.13,3.15): make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-isotop: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-test .venv/has-lint .venv/has-man: .venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/has-isotop
