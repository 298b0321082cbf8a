// An OPC UA server on another library than the adapter's. Its one argument is JSON.
const opcua = require("node-opcua");
const { DataType, Variant, VariantArrayType, SecurityPolicy, MessageSecurityMode } = opcua;
const { port, folder, firstNamespaces, password, tags } = JSON.parse(process.argv[2]);

const store = (name, acceptsAll) =>
  new opcua.OPCUACertificateManager({
    rootFolder: `${folder}/${name}`,
    automaticallyAcceptUnknownCertificate: acceptsAll,
  });

async function main() {
  const server = new opcua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverInfo: { applicationUri: "urn:test:server" },
    certificateFile: `${folder}/server.pem`,
    privateKeyFile: `${folder}/server.key`,
    serverCertificateManager: store("pki", false),
    userCertificateManager: store("users", false),
    securityModes: ["None", "Sign", "SignAndEncrypt"].map((name) => MessageSecurityMode[name]),
    securityPolicies: ["None", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"].map(
      (name) => SecurityPolicy[name],
    ),
    userManager: { isValidUser: (name, word) => name === "line" && word === password },
    nodeset_filename: [opcua.nodesets.standard, `${__dirname}/node_opcua_types.xml`],
    serverCapabilities: {
      minSupportedSampleRate: 0,
      maxMonitoredItems: 1e6,
      maxMonitoredItemsPerSubscription: 1e6,
      operationLimits: { maxNodesPerRead: 500, maxNodesPerBrowse: 500, maxMonitoredItemsPerCall: 500 },
    },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  firstNamespaces.forEach((uri) => space.registerNamespace(uri));
  const plant = space.registerNamespace("urn:plant");
  const press = plant.addFolder(space.rootFolder.objects, { browseName: "Press", nodeId: "s=Press" });
  const named = (name) => ({ organizedBy: press, browseName: name, nodeId: `s=${name}` });
  const add = (name, dataType, value, more = {}) =>
    plant.addVariable({ ...named(name), dataType, value: new Variant(value), ...more });

  plant.addAnalogDataItem({
    ...named("Oil"),
    dataType: "Double",
    value: new Variant({ dataType: DataType.Double, value: 41.5 }),
    engineeringUnits: opcua.standardUnits.degree_celsius,
    engineeringUnitsRange: { low: 0, high: 200 },
  });
  plant.addMultiStateDiscrete({ ...named("Mode"), enumStrings: ["Off", "Hand", "自動"], value: 2 });
  add("Température 温度", "UInt64", {
    dataType: DataType.UInt64,
    arrayType: VariantArrayType.Scalar,
    value: [0xffffffff, 0xffffffff],
  });

  const types = space.getNamespaceIndex("urn:plant:types");
  const make = (name, fields) => space.constructExtensionObject(space.findDataType(name, types), fields);
  const structure = (name, type, value) =>
    add(name, space.findDataType(type, types), { dataType: DataType.ExtensionObject, value });
  const steps = [{ seconds: 1.5, phase: 1 }, { seconds: 20, phase: 7 }];
  const recipe = { name: "Öl", steps, limits: { low: 1, high: 9 }, note: "hot" };
  structure("Recipe", "Recipe", make("Recipe", recipe));
  structure("Timed", "TimedStep", make("TimedStep", { seconds: 2, phase: 1, repeats: 3 }));
  structure("Choice", "Choice", make("Choice", { text: "two" }));

  // Each of these counts up by one, so that a gap or a repeat shows.
  const count = (variables, every) => {
    const began = Date.now();
    let value = 0;
    const step = () => {
      value += 1;
      variables.forEach((each) => each.setValueFromSource({ dataType: DataType.Double, value }));
      setTimeout(step, Math.max(0, began + value * every - Date.now()));
    };
    step();
  };
  const counter = (name) => add(name, "Double", { dataType: DataType.Double, value: 0 });
  count([counter("Count")], 20);
  if (tags) {
    opcua.Subscription.maxNotificationPerPublishHighLimit = tags.number;
    const many = Array.from({ length: tags.number }, (_, n) => counter(`Tag${n}`));
    process.once("SIGUSR2", () => count(many, tags.everyMs));
  }
  await server.start();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
