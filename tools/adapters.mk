# Servers built on other libraries than the adapters are.
NODE_OPCUA := node-opcua@2.187.26

tools: .tools/.node-opcua .tools/libmodbus

.tools/.node-opcua: tools/adapters.mk .tools/.adapters
	PATH="$(CURDIR)/.tools/adapters/bin:$$PATH" npm install --prefix .tools/node-opcua \
		--silent --no-audit --no-fund --no-package-lock --ignore-scripts $(NODE_OPCUA)
	@touch $@

.tools/libmodbus:
	sh tools/libmodbus.sh $@
