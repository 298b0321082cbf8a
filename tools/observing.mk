tools: .tools/.observing .tools/.chromium

# The console page is tested in the machine's own Chromium. It comes after the Debian root, as
# apt runs only once at a time.
.tools/.chromium: | .tools/debian
	@if command -v chromium >/dev/null; then touch $@; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq \
			-o DPkg::Lock::Timeout=600 --no-install-recommends chromium fonts-dejavu-core \
			>/dev/null && touch $@; \
	else echo "Without chromium on PATH, the tests of the console page will be skipped" >&2; fi
