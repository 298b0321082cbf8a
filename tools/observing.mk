tools: .tools/.observing

# After the Debian root, as apt runs only once at a time.
.tools/.observing: tools/observing.sh | .tools/debian
	sh tools/observing.sh .tools
	@touch $@
