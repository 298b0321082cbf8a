tools: .tools/.destinations .tools/timescale

.tools/timescale:
	@mkdir -p .tools
	sh tools/timescale.sh $@
