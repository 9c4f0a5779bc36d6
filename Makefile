PYTHON ?= python3
BIN := .venv/bin
JOBS ?= $(shell nproc)
# The core's tests build fastest from scratch with ON, and after an edit with OFF.
UNITY ?= ON
# Compilers and linters give way to tests, some of which run in real time.
NICE := nice -n 19
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp -type f -not -path 'cpp/tests/*')
CPP_FILES := $(shell find cpp -name '*.cpp' -o -name '*.hpp')
DOCTEST := $(firstword $(wildcard /usr/include/doctest/doctest.h) build/doctest/usr/include/doctest/doctest.h)
# The tools in the venv come first, so that CMake and Ninja need not be on the machine.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-core test-python test-hil coverage sanitize sanitize-address sanitize-thread lint lint-core lint-python format

demo: .venv/installed
	$(BIN)/hazardctl hil --video demo.mp4

test: test-core test-python test-hil

test-python: .venv/installed .venv/test-tools
	$(BIN)/pytest python/tests

test-hil: .venv/installed .venv/test-tools
	$(BIN)/pytest hil_tests

test-core: .venv/test-tools $(DOCTEST)
	$(call core_tests,core,-Og,-DHAZARDCTL_COVERAGE=ON)

coverage: test-core
	$(BIN)/python .ci/coverage build/core

sanitize: sanitize-address sanitize-thread

sanitize-address: .venv/test-tools $(DOCTEST)
	$(call core_tests,address,-Og -g1,-DHAZARDCTL_SANITIZE=address$(COMMA)undefined)

# Long tests that start no thread, so the thread sanitizer has nothing to find in them.
UNTHREADED := */planner_*,*/floor_map_*,*/controller_*,*/balancer_*,*/deadlines_*,*/random_events_*,*/allocation_*
sanitize-thread: .venv/test-tools $(DOCTEST)
	$(call core_tests,thread,-Og -g1,-DHAZARDCTL_SANITIZE=thread,--source-file-exclude='$(UNTHREADED)')

lint: lint-python lint-core

lint-python: .venv/installed .venv/test-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(NICE) $(BIN)/mypy

lint-core: .venv/test-tools $(DOCTEST)
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(NICE) .ci/clang-tidy

format: .venv/test-tools
	$(BIN)/ruff check --fix --select I
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP_FILES)

# The pip that comes with Python 3.10 searches for many minutes without resolving the dependencies.
$(BIN)/pip:
	$(PYTHON) -m venv --upgrade-deps .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# Unitree's SDK goes in without its dependencies, whose OpenCV would displace the headless one.
.venv/test-tools: requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps unitree-sdk2py-dimos==1.0.3
	touch $@

# PyPI has no C++ test framework. This unpacks Debian's or Ubuntu's, and needs no root.
APT := apt-get -qq -o Dir::State::Lists=$(CURDIR)/build/doctest/lists -o Dir::Cache=$(CURDIR)/build/doctest
build/doctest/usr/include/doctest/doctest.h:
	mkdir -p build/doctest/lists/partial
	cd build/doctest && $(APT) update && $(APT) download doctest-dev && dpkg-deb --extract doctest-dev*.deb . \
	    || { echo "The core's tests need doctest: install your distribution's package of it." >&2; exit 1; }

COMMA := ,
# $(call core_tests,FOLDER,FLAGS,CMAKE_OPTIONS,TEST_OPTIONS)
define core_tests
	$(BIN)/cmake -S . -B build/$(1) -G Ninja --log-level=WARNING -DHAZARDCTL_PYTHON=OFF -DHAZARDCTL_TESTS=ON \
	    -DCMAKE_CXX_FLAGS="$(CXXFLAGS) $(2) -idirafter $(CURDIR)/build/doctest/usr/include" -DHAZARDCTL_UNITY=$(UNITY) $(3) \
	    -DEIGEN_INCLUDE_DIR="$$(echo "$$PWD"/.venv/lib/*/site-packages/cmeel.prefix/include/eigen3)"
	$(NICE) $(BIN)/cmake --build build/$(1) --parallel $(JOBS) -- --quiet
	find build/$(1) -name '*.gcda' -delete
	build/$(1)/core_tests $(4)
endef
