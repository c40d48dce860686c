// A node-opcua client of the simulator: node opcua_client.js FOLDER URL NAMESPACE CHANNEL SETPOINT
// It browses, reads, subscribes and writes, and prints what happened as JSON.
const ua = require("node-opcua");

const [folder, url, uri, channel, setpoint] = process.argv.slice(2);

async function changes(session, nodeId, wanted) {
  const subscription = await session.createSubscription2({ requestedPublishingInterval: 50, publishingEnabled: true });
  const attribute = { nodeId, attributeId: ua.AttributeIds.Value };
  const item = await subscription.monitor(attribute, { samplingInterval: 50 }, ua.TimestampsToReturn.Both);
  const values = new Set();
  await new Promise((done) => item.on("changed", (data) => values.add(data.value.value).size >= wanted && done()));
  await subscription.terminate();
  return [...values];
}

async function main() {
  const client = ua.OPCUAClient.create({
    clientCertificateManager: new ua.OPCUACertificateManager({ rootFolder: folder }),
    connectionStrategy: { maxRetry: 0 },
  });
  await client.connect(url);
  const session = await client.createSession();
  const index = (await session.readNamespaceArray()).indexOf(uri);
  const node = (name) => `ns=${index};s=${name}`;
  const write = async (name, dataType, value) => {
    const item = { nodeId: node(name), attributeId: ua.AttributeIds.Value, value: { value: { dataType, value } } };
    return (await session.write(item)).name;
  };
  const plant = (await session.browse("ObjectsFolder")).references.find((each) => each.browseName.name === "Plant");
  const report = {
    names: (await session.browse(plant.nodeId)).references.map((each) => each.browseName.name),
    identity: (await session.read({ nodeId: node("identity") })).value.value,
    changes: await changes(session, node(channel), 3),
    writes: [
      await write(setpoint, "Float", 42.5),
      await write(setpoint, "Float", NaN),
      await write(setpoint, "Float", 1e6),
      await write(setpoint, "Double", 1),
      await write(channel, "Float", 1),
    ],
  };
  await session.close();
  await client.disconnect();
  console.log(`report ${JSON.stringify(report)}`);
  process.exit(0);
}

main();
