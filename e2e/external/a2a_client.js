// Drives an agent with the official A2A client, through an outage of the server. Usage: a2a_client.js URL KEY
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SendMessageRequest, ListTasksRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";

const [url, key] = process.argv.slice(2);
const options = { serviceParameters: { Authorization: `Bearer ${key}`, "Brood-User": "ann" } };
const client = await new ClientFactory().createFromUrl(url);

function saying(text, { parts = [], configuration, ...fields } = {}) {
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }, ...parts], ...fields };
  return SendMessageRequest.fromJSON({ message, configuration });
}

assert.equal((await client.getAgentCard(options)).name, "Clerk");

// The stream is cut while a child is at work. The same message again finds the same task.
const order = saying("order", { parts: [{ raw: btoa("a hat"), filename: "order.txt" }] });
let id;
await assert.rejects(async () => {
  for await (const { payload } of client.sendMessageStream(order, options)) {
    id ??= payload.value.id;
    if (payload.value.status?.message) console.log("a child is at work");
  }
});
order.configuration = { returnImmediately: true, acceptedOutputModes: [] };
let task;
while (!task) task = await client.sendMessage(order, options).catch(() => sleep(100));
assert.equal(task.id, id);

let status;
for await (const { payload } of client.resubscribeTask({ id }, options)) {
  if (!status) console.log("resubscribed");
  status = payload.value.status ?? status;
}
assert.equal(status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
assert.equal(status.message.parts[0].content.value, "Which colour?");

task = await client.sendMessage(saying("blue", { taskId: id }), options);
assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
assert.deepEqual((await client.getTask({ id }, options)).artifacts, task.artifacts);
const [reply, file] = task.artifacts.map((artifact) => artifact.parts[0].content.value.toString());
assert.match(reply, /a hat.*blue/s);
assert.equal(file, "ordered");

const hanging = await client.sendMessage(saying("hang", { configuration: { returnImmediately: true } }), options);
assert.equal((await client.cancelTask({ id: hanging.id }, options)).status.state, TaskState.TASK_STATE_CANCELED);
assert.equal((await client.listTasks(ListTasksRequest.fromJSON({}), options)).totalSize, 2);
await assert.rejects(client.getTask({ id: "none" }, options), TaskNotFoundError);
console.log("all is well");
