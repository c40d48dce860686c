// A node-opcua server: node opcua_server.js FOLDER PORT [upgraded]
// It prints its certificate's path once it is ready. "upgraded" is the same PLC with another
// program: the namespaces change places, the limits shrink, and one node changes its type.
const path = require("path");
const ua = require("node-opcua");

const [folder, port, upgraded] = process.argv.slice(2);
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
  await server.start();
  console.log(`ready ${server.certificateFile}`);
}

main();
