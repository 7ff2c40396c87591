BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
CLANG ?= clang

# The malloc implementation. Set it to empty for sanitizers and valgrind.
ALLOCATOR ?= -lmimalloc

LIBRARIES := libcurl yaml-0.1 glib-2.0 libuv sqlite3 libcrypto
# Lua is faster when linked statically. The whole archive is linked and exported, for C modules that a script loads.
LUA_LIBS := -l:liblua5.4-cjson.a -Wl,--whole-archive -l:liblua5.4.a -Wl,--no-whole-archive \
	'-Wl,--export-dynamic-symbol=lua*'
# Expanded only in recipes, after the `packages` target has installed pkg-config.
LIBRARY_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) lua5.4 libmicrohttpd libpq))
LIBRARY_LIBS = $(ALLOCATOR) $(LUA_LIBS) $(shell pkg-config --libs $(LIBRARIES)) -lcsv -lm
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Iruntime $(LIBRARY_CFLAGS) $(CPPFLAGS)

SOURCES := $(sort $(shell find runtime -name '*.c'))
STDLIB := $(sort $(shell find -L stdlib -type f))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/stdlib.o
MAIN := $(BUILD)/runtime/cli/main.o
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))

SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

$(BUILD)/ration: $(MAIN) $(BUILD)/libration.a
	@echo "link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/libration.a: $(filter-out $(MAIN),$(OBJECTS))
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/%.o: %.c | packages
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(COMPILE_FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/stdlib.o: tools/embed $(STDLIB) $(shell find stdlib -type d) | packages
	@mkdir -p $(@D)
	@tools/embed stdlib | $(CC) $(COMPILE_FLAGS) $(CFLAGS) -x c -c -o $@ -

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/libration.a
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) -lcmocka

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libration.a
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libration.a
	@$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

# Installs, in one step, the missing packages that the goals on the command line need.
packages:
	@tools/packages build $(if $(filter test test-browser test-slow test-postgres sanitize lint conformance soak bench,$(MAKECMDGOALS)),test) \
		$(if $(filter test-browser,$(MAKECMDGOALS)),browser) $(filter conformance fuzz bench,$(MAKECMDGOALS)) \
		$(if $(filter test-postgres bench,$(MAKECMDGOALS)),postgres) \
		$(if $(filter lint format,$(MAKECMDGOALS)),lint) $(filter deb,$(MAKECMDGOALS)) \
		$(if $(filter test-package,$(MAKECMDGOALS)),test deb package-test)

programs: $(BUILD)/ration $(UNIT_TESTS) $(BENCH_PROGRAMS)

demo: $(BUILD)/ration
	@$(BUILD)/ration demo

install: $(BUILD)/ration
	@DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" packaging/install $(BUILD)/ration

uninstall:
	@DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" packaging/install --remove

deb: $(BUILD)/ration
	@CC="$(CC)" packaging/deb $(BUILD) $(patsubst -l:%,%,$(filter -l:%.a,$(LUA_LIBS)))

# TESTS selects files: make test TESTS=tests/e2e/retry_spec.lua
test: programs
	@BUILD=$(BUILD) tools/test $(TESTS)

test-browser: $(BUILD)/ration
	@BUILD=$(BUILD) tools/test tests/browser/*_spec.lua

test-slow: $(BUILD)/ration
	@BUILD=$(BUILD) tools/test tests/slow/*_spec.lua

test-package: deb
	@BUILD=$(BUILD) tools/test tests/package/*_spec.lua

test-postgres: programs
	@BUILD=$(BUILD) tests/postgres/run $(TESTS)

sanitize: packages
	@$(MAKE) test BUILD=$(BUILD)/sanitize CFLAGS="$(SANITIZERS)" ALLOCATOR=

lint: packages
	+@tools/lint $(FILES)

format: packages
	@tools/lint --fix $(FILES)

conformance: $(BUILD)/ration
	@BUILD=$(BUILD) tests/conformance/run

fuzzers: $(FUZZERS)

# TARGETS selects fuzzers, and FUZZ_SECONDS sets the duration of each: make fuzz TARGETS=cron FUZZ_SECONDS=600
fuzz: $(BUILD)/ration
	@$(MAKE) fuzzers BUILD=$(BUILD)/fuzz CC="$(CLANG)" CFLAGS="$(SANITIZERS) -fsanitize=fuzzer-no-link" ALLOCATOR=
	@BUILD=$(BUILD) tests/fuzz/run $(TARGETS)

soak: $(BUILD)/ration
	@RATION_BINARY=$(BUILD)/ration tests/soak/run

# SECTIONS selects benchmarks: make bench SECTIONS="calls startup"
bench: $(BUILD)/ration $(BENCH_PROGRAMS)
	@RATION_BINARY=$(BUILD)/ration tests/bench/run $(SECTIONS)

compile-flags:
	@echo $(COMPILE_FLAGS)

clean:
	$(RM) -r $(BUILD)

.PHONY: packages programs demo test test-browser test-slow sanitize lint format conformance fuzzers fuzz soak bench compile-flags clean
.PHONY: install uninstall deb test-package test-postgres
.SECONDARY:
-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/tests/*/*.d)
