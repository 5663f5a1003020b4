EXTENSION = adaptive_join
MODULE_big = adaptive_join
DATA = adaptive_join--1.0.sql adaptive_join--1.0--1.1.sql adaptive_join--1.1--1.2.sql
PGFILEDESC = "adaptive_join - joins that choose their plan while they run"

# Sources are found beside this file, so that "make -f" builds elsewhere.
top := $(dir $(firstword $(MAKEFILE_LIST)))
VPATH = $(top)
sources := $(sort $(wildcard $(top)src/*.c $(top)src/*/*.c $(top)src/*/*/*.c))
headers := $(sort $(wildcard $(top)src/*.h $(top)src/*/*.h $(top)src/*/*/*.h))
MODULES = src/stats/adaptive_join_stats src/continuous/adaptive_join_capture
OBJS = $(filter-out $(MODULES:=.o),$(patsubst $(top)%.c,%.o,$(sources)))

# "setup" creates the extension and the helpers that the other tests call.
REGRESS = setup $(filter-out setup,$(sort $(basename $(notdir $(wildcard $(top)sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8 --no-locale

PG_CPPFLAGS = -I$(top)src -idirafter $(top)src/compat
PG_CFLAGS = -ftree-vectorize -fvisibility=hidden

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# The server's JIT has nothing to inline from this library.
override with_llvm = no
include $(PGXS)

# A binary distribution may name a compiler that only its builders have, and a
# warning that gcc 12 does not know.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

$(OBJS) $(MODULES:=.o): $(headers) | object-folders

# A parallel worker compares this checksum of the source with its leader's.
BUILD_ID = $(firstword $(shell cat $(sources) $(headers) | cksum))
src/plan.o: $(sources)
src/plan.o: override CPPFLAGS += -DAJ_BUILD=$(BUILD_ID)

# PGXS installs a module without its folder, but looks for it with that.
.PHONY: uninstall-modules
uninstall: uninstall-modules
uninstall-modules:
	rm -f $(patsubst %,'$(DESTDIR)$(pkglibdir)/%$(DLSUFFIX)',$(notdir $(MODULES)))

.PHONY: object-folders
object-folders:
	@mkdir -p $(sort $(dir $(OBJS)))

# The archive for PGXN, made of the last commit.
release = $(EXTENSION)-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' $(top)META.json)

.PHONY: dist
dist:
	git --git-dir=$(top).git archive --prefix=$(release)/ -o $(release).zip HEAD ':!.git*'
