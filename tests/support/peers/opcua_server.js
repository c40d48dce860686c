// A node-opcua server: node opcua_server.js FOLDER PORT [upgraded|awkward]
// It prints its certificate's path once it is ready. "upgraded" is the same PLC with another
// program: the namespaces change places, the limits shrink, and one node changes its type.
// "awkward" has more kinds of node, and takes longer to start.
const path = require("path");
const ua = require("node-opcua");

const [folder, port, program] = process.argv.slice(2);
const upgraded = program === "upgraded";
const { Boolean: Bool, Double, Float, Int16, Int32, String: Text, UInt16, UInt32 } = ua.DataType;
const { StatusCodes } = ua;

function addVariable(namespace, name, dataType, value, options = {}) {
  const { status = StatusCodes.Good, writable = false, nodeId = `s=${name}`, declared = dataType } = options;
  const current = () => (typeof value === "function" ? value() : value);
  const binding = {
    timestamped_get: () => new ua.DataValue({ value: { dataType, value: current() }, statusCode: status }),
  };
  if (writable) {
    binding.timestamped_set = (given, done) => {
      if (given.value.value > 1000) return done(null, StatusCodes.BadOutOfRange);
      value = given.value.value;
      done(null, StatusCodes.Good);
    };
  }
  const organizedBy = namespace.addressSpace.rootFolder.objects;
  namespace.addVariable({
    organizedBy, browseName: name, nodeId, dataType: declared, minimumSamplingInterval: 100, value: binding,
  });
}

function addPoints(space) {
  const uris = ["urn:test:plant", "urn:test:other"];
  for (const uri of upgraded ? [...uris].reverse() : uris) space.registerNamespace(uri);
  const [plant, other] = uris.map((uri) => space.getNamespace(uri));
  let life = 0;
  addVariable(plant, "life", UInt16, () => ++life % 65536);
  addVariable(plant, "identity", UInt32, 70001);
  addVariable(plant, "remote", Bool, true);
  addVariable(plant, "power", Float, 61.5);
  addVariable(other, "power", Float, 13.0);
  addVariable(plant, "tenths", Int16, -125, { nodeId: "i=7001" });
  addVariable(plant, "overridden", Double, 2.5, { status: StatusCodes.GoodLocalOverride });
  addVariable(plant, "uncertain", Double, 3.5, { status: StatusCodes.UncertainLastUsableValue });
  addVariable(plant, "failed", Double, 4.5, { status: StatusCodes.BadSensorFailure });
  addVariable(plant, "nan", Double, NaN);
  addVariable(plant, "text", Text, "5.5");
  const writable = { writable: true };
  addVariable(plant, "demand", upgraded ? Double : Float, 0, writable);
  addVariable(plant, "mode", Int32, 0, { ...writable, declared: "ServerState" });
  addVariable(plant, "controller_id", UInt32, 0, writable);
  addVariable(plant, "heartbeat", UInt16, 0, writable);
}

// Arrays, words of flags, structures, and written nodes that are unfit for their job.
async function addAwkwardPoints(server) {
  const space = server.engine.addressSpace;
  const plant = space.getNamespace("urn:test:plant");
  const writable = { writable: true };
  addVariable(plant, "sessions", UInt32, () => server.currentSessionCount);
  addVariable(plant, "flags", Int16, -32768 + 4);
  addVariable(plant, "word", UInt16, 65535);
  addVariable(plant, "signed_beat", Int16, 0, writable);
  addVariable(plant, "whole_demand", Int16, 80, writable);
  const add = (name, dataType, value, rest) =>
    plant.addVariable({ organizedBy: space.rootFolder.objects, browseName: name, nodeId: `s=${name}`, dataType, value, ...rest });
  const array = (dataType, value) => new ua.Variant({ dataType, arrayType: ua.VariantArrayType.Array, value });
  add("locked", "Float", new ua.Variant({ dataType: Float, value: 5 }), { accessLevel: "CurrentRead", userAccessLevel: "CurrentRead" });
  add("temperatures", "Float", array(Float, [280.5, 290.25, 300]), { valueRank: 1 });
  add("demands", "Float", array(Float, [10, 20, 30]), { valueRank: 1 });

  const field = (name, type, valueRank = -1) => ({ name, valueRank, dataType: type.nodeId ?? ua.resolveNodeId(type) });
  const structure = (browseName, partialDefinition) => {
    const type = plant.createDataType({ browseName, isAbstract: false, subtypeOf: "Structure", partialDefinition });
    plant.addObject({
      browseName: { name: "Default Binary", namespaceIndex: 0 }, typeDefinition: "DataTypeEncodingType", encodingOf: type,
    });
    return type;
  };
  const motor = structure("Motor", [field("Speed", "Double"), field("Windings", "Float", 1)]);
  const pump = structure("Pump", [
    field("Name", "String"), field("State", "ServerState"), field("Motor", motor), field("Status", "UInt16"), field("Hours", "Duration"),
  ]);
  delete space.$$extraDataTypeManager; // made before our namespaces were, and never refreshed
  await ua.ensureDatatypeExtracted(space);
  const aPump = (speed) =>
    space.constructExtensionObject(pump, { name: "feed", state: 3, motor: { speed, windings: [61, 62.5] }, status: 0x0100, hours: 7.5 });
  add("pump", pump, new ua.Variant({ dataType: ua.DataType.ExtensionObject, value: aPump(1480) }));
  add("pumps", pump, array(ua.DataType.ExtensionObject, [aPump(10), aPump(20)]), { valueRank: 1 });
}

// Writing 666 gets a ServiceFault. Writing 667 makes the next read get one, and 668 delays it by a second.
function misbehaveToOrder(server) {
  const [write, read] = [server._on_WriteRequest.bind(server), server._on_ReadRequest.bind(server)];
  const fault = (message, channel, serviceResult) =>
    channel.send_response("MSG", new ua.ServiceFault({ responseHeader: { serviceResult } }), message);
  let order = 0;
  server._on_WriteRequest = (message, channel) => {
    const first = message.request.nodesToWrite[0].value.value.value;
    if (first === 666) return fault(message, channel, StatusCodes.BadUserAccessDenied);
    if (first === 667 || first === 668) order = first;
    write(message, channel);
  };
  server._on_ReadRequest = (message, channel) => {
    const ordered = order;
    order = 0;
    if (ordered === 667) fault(message, channel, StatusCodes.BadResourceUnavailable);
    else if (ordered === 668) setTimeout(() => read(message, channel), 1000);
    else read(message, channel);
  };
}

async function main() {
  const store = (name) =>
    new ua.OPCUACertificateManager({ rootFolder: path.join(folder, name), automaticallyAcceptUnknownCertificate: true });
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: Number(port),
    serverCertificateManager: store("server"),
    userCertificateManager: store("users"),
    securityPolicies: ["None", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"].map(
      (name) => ua.SecurityPolicy[name],
    ),
    userManager: { isValidUser: (user, password) => user === "operator" && password === "pass:wörd" },
    serverCapabilities: {
      maxSessions: 50,
      operationLimits: { maxNodesPerRead: upgraded ? 3 : 5, maxNodesPerWrite: upgraded ? 1 : 2 },
    },
  });
  await server.initialize();
  addPoints(server.engine.addressSpace);
  if (program === "awkward") await addAwkwardPoints(server);
  misbehaveToOrder(server);
  await server.start();
  console.log(`ready ${server.certificateFile}`);
}

main();
