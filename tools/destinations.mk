tools: .tools/.destinations .tools/timescale

.tools/timescale: | .tools/debian
	sh tools/timescale.sh .tools/debian $@
